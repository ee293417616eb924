"""A report as one web page. Jinja escapes all text, and each plot is a picture within the file."""

import base64
import io
import warnings
from importlib.metadata import version
from itertools import islice
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from gramian.core.certificate import Certificate
from gramian.report.content import Chart, Grid, Report, figure, plain, some

MOST_ROWS, MOST_COLUMNS, MOST_LINES, LONGEST_TEXT = 200, 13, 60, 2_000

_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",  # The browser sets the text, so it has every script's letters.
    "svg.hashsalt": "gramian",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5ccd6",
    "axes.labelcolor": "#46525f",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf0f4",
    "legend.edgecolor": "none",
    **{f"{axis}tick.color": "#c5ccd6" for axis in "xy"},
    **{f"{axis}tick.labelcolor": "#46525f" for axis in "xy"},
}
# By a word in the name of the certificate's measure; the first that matches.
_MEANINGS = {
    "backward": "The answer is exact for data that differ from yours by a share of about {value}.",
    "gap": "No other answer can better the objective by more than a share of {value}.",
    "eigen": "The components meet their defining equations to within {value}.",
    "fixed point": (
        "Further steps would move the answer by an estimated {value}. It is a resting point of the "
        "search, which need not be the best of all."
    ),
    "": "The conditions that a solution must meet hold to within {value}.",
}


def render(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gramian.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": _text, "figure": figure}
    return templates.get_template("page.html").render(
        report=report,
        columns=some([feature.name for feature in report.data.encoding.features], 40),
        account=list(islice(report.account(), MOST_LINES)),
        parts=[
            p.cells(MOST_ROWS, MOST_COLUMNS) if isinstance(p, Grid) else p for p in report.summary
        ],
        charts=[(chart, _picture(chart)) for chart in report.charts()],
        meaning=_in_plain_words(report.certificate),
        version=version("gramian"),
    )


def _text(text: str) -> str:
    return plain(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…")


def _in_plain_words(certificate: Certificate) -> str:
    if not certificate.ok:
        return f"The fit was not shown to be solved, so do not rely on it. {certificate.advice}"
    meaning = next(text for word, text in _MEANINGS.items() if word in certificate.measure)
    return meaning.format(value=f"{certificate.value:.1g}")


def _picture(chart: Chart) -> str:
    """The chart as the base 64 of an SVG file, whatever the user's own Matplotlib style."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        sheet, svg = Figure(figsize=(4.6, 3.3), layout="constrained"), io.BytesIO()
        chart.draw(ax=sheet.add_subplot())
        sheet.savefig(svg, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return base64.b64encode(svg.getvalue()).decode()
