"""What every module must have and do."""

import re
import warnings
from collections import Counter
from functools import cache

import numpy as np
from numba.core import event

from gramian import CertificateWarning
from gramian.book import pages
from gramian.book.contents import modules, parts
from gramian.book.prose import Question, paragraphs, tokens

RANDOM_STATES = 8
PREVIEWS = {(15, 17), (71, 74)}


def fences(module, kind):
    return [t.content for t in tokens(module) if t.type == "fence" and t.info.split()[:1] == [kind]]


@cache
def long_paragraphs():
    found = (text for module in modules().values() for text in paragraphs(module))
    return Counter(text for text in found if len(text.split()) >= 10)


def test_numbers_and_titles_are_unique():
    every = [module for part in parts() for module in part.modules]
    assert [module.number for module in every] == list(range(1, 79))
    assert len({module.title for module in every}) == len(every)


def test_structure(module):
    assert module.path.read_text("utf-8").startswith("# ")
    assert sum(len(text.split()) for text in paragraphs(module)) >= 300
    assert any(token.type == "math_block" for token in tokens(module))
    assert module.figure_names
    assert all(len(caption.split()) >= 8 for caption in fences(module, "figure"))
    assert [text for text in paragraphs(module) if long_paragraphs()[text] > 1] == []

    assert tokens(module)[-1].info == "question"
    question = Question.parse(*fences(module, "question"))
    assert len(question.explanation.split()) >= 15
    if question.options:
        assert len(question.options) > 1
        assert sum(right for right, _ in question.options) == 1


def test_page_is_typeset(module):
    text = re.sub(r"<(pre|code)>.*?</\1>", "", pages.module_page(module), flags=re.DOTALL)
    assert re.findall(r"[$\\].{0,60}", text) == []


def test_links_lead_somewhere(module):
    targets = set(re.findall(r'<a [^>]*href="([^"]*)"', pages.module_page(module)))
    assert targets - {"index.html", *(other.url for other in modules().values())} == set()


def test_only_previews_link_forwards(module):
    targets = map(int, re.findall(r"\(module:(\d+)\)", module.body))
    assert {(module.number, n) for n in targets if n >= module.number} <= PREVIEWS


def test_code_runs(module):
    snippets, namespace = fences(module, "python"), {}
    assert snippets
    for snippet in snippets:
        exec(compile(snippet, module.path.name, "exec"), namespace)


def test_only_the_public_api_is_used(module):
    source = module.path.with_suffix(".py").read_text("utf-8") + module.body
    imported = re.findall(r"^\s*(?:from|import) gramian\.([\w.]+)", source, re.MULTILINE)
    inner = [n for n in imported if "." in n or n in ("core", "estimator")]
    assert [name for name in inner if not name.startswith("book.")] == []


def test_figures_draw_in_any_state(module):
    warnings.simplefilter("ignore", CertificateWarning)  # a fit may fail: that is a lesson
    for name in module.figure_names:
        figure, rng = module.figure(name), np.random.default_rng(module.number)
        states = figure.extremes()
        frames = [figure.frame(state)["html"] for state in states]
        # Only the extremes are rehearsed, so a kernel that they miss would hold up a drag.
        with event.install_recorder("numba:compiler_lock") as loading:
            states += [figure.random(rng) for _ in range(RANDOM_STATES)]
            frames += [figure.frame(state)["html"] for state in states[len(frames) :]]
        assert not loading.buffer, "a random state needs a kernel that no extreme does"

        for state, html in zip(states, frames, strict=True):
            bare = re.sub(r'href="data:[^"]*"', "", html)
            assert not re.findall(r"(?:\bnan\b|\binf\b|[$\\]).{0,60}", bare), state
            assert len(html) < 300_000, state
        assert figure.frame({})["html"] == frames[0], "the figure is not a pure function"

        held = {key for key, c in figure.controls.items() if c.kind in ("handle", "points")}
        assert set(re.findall(r'data-name="(\w+)"', "".join(frames))) == held
        for key, control in figure.controls.items():
            changed = (
                figure.frame({**state, key: setting})["html"] != html
                for state, html in zip(states, frames, strict=True)
                for setting in [control.random(rng)]
            )
            assert any(changed), f"{key} changes nothing"
