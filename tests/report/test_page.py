"""The page, as a browser shows it."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score
from typer.testing import CliRunner

import gramian
from gramian.cli.app import app
from gramian.report import describe
from tests.browser import browser, page  # noqa: F401

PENGUINS = Path(__file__).parents[2] / "examples/penguins.csv"
NAMES = ["<b>", "$x$", "<script>a=1</script>", "{{ 7 * 7 }}", "体重 & co"]


def text_in_pictures(html):
    pictures = map(base64.b64decode, re.findall(r"svg\+xml;base64,([^\"]+)", html))
    return {text for svg in pictures for text in ElementTree.fromstring(svg).itertext()}


@pytest.mark.parametrize(
    ("arguments", "chart"),
    [
        ("regress --target body_mass_g", "Influential rows"),
        ("regress --target body_mass_g --model lasso", "Regularisation path"),
        ("classify --target sex --columns bill_depth_mm,body_mass_g --cost 1", "Decision boundary"),
        ("reduce", "Rows and columns"),
        ("cluster", "The clusters"),
    ],
)
def test_each_page_stands_alone_and_fits_a_phone_and_paper(page, tmp_path, arguments, chart):  # noqa: F811
    path, requests = tmp_path / "report.html", []
    result = CliRunner().invoke(app, [*arguments.split(), str(PENGUINS), "--report", str(path)])
    assert result.exit_code == 0, result.output
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert chart in page.locator("h3").all_inner_texts()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "checks out" in page.inner_text("#certificate")
    for media, width in (("screen", 380), ("print", 670)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_are_shown_as_typed(page, rng):  # noqa: F811
    X = pd.DataFrame(rng.normal(size=(40, 5)), columns=NAMES)
    y = pd.Series(rng.normal(size=40), name="</title><i>$y$\x07")
    html = describe(gramian.LinearRegression().fit(X, y), X, y).html()
    page.set_content(html)
    assert page.locator("tbody th").all_inner_texts() == ["intercept", *NAMES]
    assert page.title().endswith(r"</title><i>$y$\x07")
    assert page.locator("b, i, script").count() == 0
    assert text_in_pictures(html) >= set(NAMES)


def test_a_million_rows_make_a_small_page(rng):
    X = rng.normal(size=(1_000_000, 3))
    y = X.sum(axis=1) + rng.standard_t(3, len(X))
    report = describe(gramian.LinearRegression().fit(X, y), X, y, held_out=(X[::4], y[::4]))
    assert len(report.html().encode()) < 2_000_000


def test_held_out_figures_match_scikit_learn(rng):
    X = rng.normal(size=(90, 3))
    y = X[:, 0] + rng.normal(size=90)
    model = gramian.Ridge().fit(X[:60], y[:60])
    found = describe(model, X[:60], y[:60], held_out=(X[60:], y[60:])).findings["held_out"]
    assert found["r_squared"] == pytest.approx(r2_score(y[60:], model.predict(X[60:])))
    labels = np.where(y > 0, "up", "down")
    model = gramian.SVC().fit(X[:60], labels[:60])
    found = describe(model, X[:60], labels[:60], held_out=(X[60:], labels[60:])).findings
    assert found["accuracy"] == accuracy_score(labels[60:], model.predict(X[60:]))


def test_a_failed_certificate_is_said_first_and_with_its_advice(rng):
    X = rng.normal(size=(20, 2))
    model = gramian.PCA().fit(X)
    model.certificate_ = gramian.Certificate("gap", 1.0, 0.1, advice="Raise max_iter.")
    html = replace(describe(model, X), charts=tuple).html()
    assert html.index("Not certified") < html.index("<h1>") < html.index("Raise max_iter.")


def test_least_squares_without_standard_errors_is_still_described(rng):
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    found = describe(gramian.LinearRegression(positive=True).fit(X, y), X, y).findings
    assert found["coefficients"]["x0"]["std_error"] is None
