"""The book as static files: loops play from recorded frames, and other figures stand still."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from gramian.book import pages
from gramian.book.contents import Module, modules

FRAMES_PER_SECOND = 15


def export(folder: str | os.PathLike[str]) -> Path:
    """Write the site into `folder`, and return the path of its first page.

    The folder must be new, empty or an earlier export, so that nobody's own page is overwritten.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    visible = any(not path.name.startswith(".") for path in folder.iterdir())
    if visible and not (folder / "assets/book.js").exists():
        raise FileExistsError(f"{folder} holds other files. Export to a new or empty folder.")
    shutil.copytree(pages.ASSETS, folder / "assets", dirs_exist_ok=True)
    (folder / "index.html").write_text(pages.contents_page(), "utf-8")
    (folder / "search.js").write_text(pages.search_script(), "utf-8")
    for module in modules().values():
        page = pages.module_page(module, partial(_record, folder, module))
        (folder / module.url).write_text(page, "utf-8")
    return folder / "index.html"


def _record(folder: Path, module: Module, name: str) -> str:
    """Save the frames of a loop, and return the figure's stage."""
    figure = module.figure(name)
    if figure.clock:
        control, time = figure.clock
        count = round(time.seconds * FRAMES_PER_SECOND)
        frames = [figure.frame({control: i / count}) for i in range(count + 1)]
        address = f"figures/{module.number}/{name}"
        path = folder / f"{address}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"window[{json.dumps(address)}] = {json.dumps(frames)};", "utf-8")
    return pages.stage_html(figure, live=False)
