"""Markdown with LaTeX between dollar signs, as HTML with MathML."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from math_core import LatexToMathML
from mdit_py_plugins.dollarmath import dollarmath_plugin

COLORS = ("blue", "orange", "green", "purple", "red", "muted")

# LaTeX knows only fixed colours, so \blue{x} gets a stand-in that is swapped for the theme's blue.
_MACROS = {name: rf"{{\color[RGB]{{0,0,{i}}}#1}}" for i, name in enumerate(COLORS, 1)}
_LATEX = LatexToMathML(macros={**_MACROS, "T": r"\mathsf{T}", "R": r"\mathbb{R}"})


@lru_cache(maxsize=4096)
def mathml(latex: str, display: bool = False) -> str:
    """Raises `math_core.LatexError` for an unknown command."""
    html = _LATEX.convert_with_local_state(latex, displaystyle=display)
    for i, name in enumerate(COLORS, 1):
        html = html.replace(f"color:#{i:06X}", f"color:var(--{name})")
    return html


def _inline_math(renderer: Any, tokens: Sequence[Token], i: int, options: Any, env: Any) -> str:
    """A browser may end a line after any equation, so its punctuation joins it in one span."""
    tail = ""
    if i + 1 < len(tokens) and (after := tokens[i + 1]).type == "text":
        tail = re.split(r"\s", after.content, maxsplit=1)[0]
        after.content = after.content.removeprefix(tail)
    return f'<span class="math inline">{mathml(tokens[i].content.strip())}{escape(tail)}</span>'


def markdown() -> MarkdownIt:
    """A new parser, with tables, curly quotes and equations, and without raw HTML."""
    parser = MarkdownIt("commonmark", {"html": False, "typographer": True})
    parser.enable(["table", "smartquotes"]).use(
        dollarmath_plugin,
        allow_labels=False,
        renderer=lambda latex, options: mathml(latex, options["display_mode"]),
    )
    parser.add_render_rule("math_inline", _inline_math)
    return parser


_PARSER = markdown()


@lru_cache(maxsize=4096)
def inline(text: str) -> Markup:
    """One line of text: a label, a caption or a read-out."""
    return Markup(_PARSER.renderInline(text))
