"""The table of contents, read from the folders. No figure is imported until it is asked for."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gramian.book.drawing import Figure

HOME = Path(__file__).parent
NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")


@dataclass(frozen=True)
class Module:
    """mNN_some_name.md, which opens with a title and a one-paragraph summary, and its figures."""

    path: Path

    @property
    def number(self) -> int:
        return int(self.path.stem[1:3])

    @property
    def url(self) -> str:
        return self.path.stem[1:].replace("_", "-") + ".html"

    @cached_property
    def _pieces(self) -> list[str]:
        return self.path.read_text("utf-8").split("\n\n", 2)

    @property
    def title(self) -> str:
        return self._pieces[0].removeprefix("# ")

    @property
    def summary(self) -> str:
        return self._pieces[1]

    @property
    def body(self) -> str:
        return self._pieces[2]

    @cached_property
    def figure_names(self) -> list[str]:
        return re.findall(r"^```figure (\w+)$", self.body, re.MULTILINE)

    def figure(self, name: str) -> "Figure":
        code = import_module(f"gramian.book.parts.{self.path.parent.name}.{self.path.stem}")
        return getattr(code, name)


@dataclass(frozen=True)
class Part:
    numeral: str
    title: str
    summary: str
    modules: tuple[Module, ...]


@cache
def parts() -> tuple[Part, ...]:
    """Each folder of parts/, with the title and summary that its docstring gives."""
    found = []
    for numeral, folder in zip(NUMERALS, sorted(HOME.glob("parts/p[0-9]*")), strict=True):
        about = import_module(f"gramian.book.parts.{folder.name}").__doc__ or ""
        title, _, summary = about.strip().partition("\n\n")
        members = tuple(map(Module, sorted(folder.glob("m[0-9][0-9]_*.md"))))
        found.append(Part(numeral, title, summary, members))
    return tuple(found)


@cache
def modules() -> dict[int, Module]:
    """Every module by its number, in reading order."""
    return {module.number: module for part in parts() for module in part.modules}
