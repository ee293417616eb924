"""Whole pages, the same for the server and the static site."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from markupsafe import Markup

from gramian.book.contents import HOME, Module, modules, parts
from gramian.book.prose import TEMPLATES, body_html, paragraphs

if TYPE_CHECKING:
    from gramian.book.drawing import Figure

ASSETS = HOME / "assets"


def contents_page() -> str:
    return TEMPLATES.get_template("contents.html").render(parts=parts(), module=None)


def module_page(module: Module, stage: Callable[[str], str] = lambda name: "") -> str:
    """A figure whose `stage` is empty fetches it, so the text never waits for a figure."""
    return TEMPLATES.get_template("module.html").render(
        parts=parts(),
        part=next(part for part in parts() if module in part.modules),
        module=module,
        body=body_html(module, stage),
        previous=modules().get(module.number - 1),
        following=modules().get(module.number + 1),
    )


def stage_html(figure: "Figure", live: bool = True) -> Markup:
    """A figure's first frame and its controls. Unless `live`, only time can be changed."""
    template = TEMPLATES.get_template("stage.html")
    return Markup(template.render(figure=figure, frame=figure.frame({}), live=live))


def search_script() -> str:
    """The text to search, as a script, since a page opened from disk may not fetch JSON."""
    entries = [
        {"url": m.url, "title": f"{m.number}. {m.title}", "text": " ".join(paragraphs(m))}
        for m in modules().values()
    ]
    return f"window.bookText = {json.dumps(entries)};"
