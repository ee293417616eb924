"""A module's Markdown as HTML, with its figures, code, question and links to other modules."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it.token import Token
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from gramian.book.contents import Module, modules
from gramian.book.typeset import inline, markdown

TEMPLATES = Environment(
    loader=PackageLoader("gramian.book"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters["inline"] = inline
_OPTION = re.compile(r"^- \[([ x])\] (.+)\n?", re.MULTILINE)


@dataclass(frozen=True)
class Question:
    """With options, the reader's pick is checked; without, the answer is only revealed."""

    prompt: str
    options: list[tuple[bool, str]]
    explanation: str

    @classmethod
    def parse(cls, source: str) -> "Question":
        asked, _, explanation = source.partition("\n---\n")
        options = [(mark == "x", text) for mark, text in _OPTION.findall(asked)]
        return cls(_OPTION.sub("", asked), options, explanation)


def _fence(renderer: Any, tokens: Sequence[Token], i: int, options: Any, env: Any) -> str:
    kind, _, name = tokens[i].info.partition(" ")
    source = tokens[i].content
    if kind == "figure":
        return TEMPLATES.get_template("figure.html").render(
            address=f"figures/{env['module'].number}/{name}",
            stage=env["stage"](name),
            caption=Markup(_PARSER.renderInline(source)),
        )
    if kind == "question":
        return TEMPLATES.get_template("question.html").render(
            question=Question.parse(source), prose=lambda text: Markup(_PARSER.render(text))
        )
    return highlight(source, get_lexer_by_name(kind or "text"), HtmlFormatter(cssclass="code"))


def _link(renderer: Any, tokens: Sequence[Token], i: int, options: Any, env: Any) -> str:
    named = re.fullmatch(r"module:(\d+)", str(tokens[i].attrs["href"]))
    if named and (target := modules().get(int(named[1]))):
        tokens[i].attrs.update(href=target.url, title=f"{target.number}. {target.title}")
    return renderer.renderToken(tokens, i, options, env)


_PARSER = markdown()
_PARSER.add_render_rule("fence", _fence)
_PARSER.add_render_rule("link_open", _link)


def body_html(module: Module, stage: Callable[[str], str]) -> Markup:
    """`stage` gives the HTML that stands in each figure's place, from the figure's name."""
    return Markup(_PARSER.render(module.body, {"module": module, "stage": stage}))


def tokens(module: Module) -> list[Token]:
    return _PARSER.parse(f"{module.summary}\n\n{module.body}")


def paragraphs(module: Module) -> list[str]:
    """The words of each paragraph and heading, without markup or mathematics."""
    stand_ins = {"softbreak": " ", "math_inline": "…"}
    return [
        "".join(stand_ins.get(piece.type, piece.content) for piece in token.children)
        for token in tokens(module)
        if token.children
    ]
