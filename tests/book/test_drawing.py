"""Marks land where the mathematics puts them, and controls keep their bounds."""

import re
from fractions import Fraction

import numpy as np
import pytest
from math_core import LatexError
from numpy.testing import assert_allclose

from gramian.book import drawing as d
from gramian.book.typeset import inline


def last_path(panel):
    """The corners of the last path drawn, as shares of the width and height from bottom left."""
    data = re.findall(r'<path d="([^"]+)"', panel.html())[-1]
    x, y = np.array(re.findall(r"-?[\d.]+", data), float).reshape(-1, 2).T
    return np.column_stack([x / panel.width, 1 - y / panel.height])


def test_log_axes_space_powers_evenly():
    panel = d.Panel((0, 2), (1e-4, 1), log="y")
    panel.curve([0, 1, 2], [1e-4, 1e-2, 1])
    assert_allclose(last_path(panel), [[0, 0], [0.5, 0.5], [1, 1]], atol=1e-3)
    assert list(panel.y.ticks(5)) == [1e-4, 1e-3, 1e-2, 1e-1, 1]


def test_contours_and_ellipses_are_level_sets():
    plane = d.Plane((-2, 2))
    plane.contours((plane.lattice() ** 2).sum(axis=1), [1], fill=0.2)
    assert_allclose(np.linalg.norm(4 * last_path(plane) - 2, axis=1), 1, atol=5e-3)
    L = np.array([[1, 0], [0.5, 0.5]])
    plane.ellipse((0.5, 0), L)
    whitened = np.linalg.solve(L, (4 * last_path(plane) - 2 - [0.5, 0]).T)
    assert_allclose(np.linalg.norm(whitened, axis=0), 1, atol=5e-3)


def test_half_plane_covers_the_right_side():
    plane = d.Plane((0, 1))
    plane.half_plane((2, 1), 1.5)
    heights = last_path(plane) @ [2, 1]
    assert_allclose(heights[:2], 1.5, atol=1e-3)
    assert (heights[2:] < 0).all()


def test_camera_looks_along_its_own_direction():
    camera = d.Camera(azimuth=0, elevation=0)
    assert_allclose(camera.project([[5, 1, 2]]), [[1, 2]])
    assert_allclose(np.linalg.det(d.Camera(40, 25).frame), 1)


def test_curves_break_at_nan():
    plane = d.Plane()
    plane.curve(range(5), [0, 1, np.nan, 1, np.inf])
    assert re.findall(r'<path d="([^"]+)"', plane.html())[-1].count("M") == 2


def test_heat_maps_colour_each_sign():
    plane = d.Plane()
    plane.heatmap(plane.lattice(8)[:, 0] ** 2)
    assert "--orange" not in plane.html()
    plane.heatmap(plane.lattice(8)[:, 0])
    assert "--orange" in plane.html()


def test_labels_of_one_point_take_different_sides():
    plane = d.Plane()
    for text in "abc":
        plane.label((0, 0), text)
    assert len(set(re.findall(r"--dx:[^;]*;--dy:[^;]*", plane.html()))) == 3


@pytest.mark.parametrize("size", [7, 7.1, 7.3, 9.55, 12.69])
def test_rings_are_round(size):
    plane = d.Plane()
    plane.points((0, 0), size, "ring")
    radius, chord = re.findall(r"a([\d.]+) [\d.]+ 0 1 0 ([\d.]+) 0", plane.html())[0]
    assert float(chord) == 2 * float(radius) == pytest.approx(size, abs=0.11)


def test_a_log_slider_steps_in_powers_of_ten():
    slider, rng = d.Slider("", 0.01, 100, 1, step=1.0, log=True), np.random.default_rng(0)
    stops = {slider.read(slider.random(rng)) for _ in range(50)}
    assert sorted(stops) == pytest.approx([0.01, 0.1, 1, 10, 100])


def test_punctuation_stays_with_its_equation():
    assert inline("$x$, and $y$<b> z").count("</math>,</span> and ") == 1
    assert inline("$y$<b> z").endswith("</math>&lt;b&gt;</span> z")


def test_text_stays_text_and_bad_latex_is_refused():
    assert inline("<b>x</b>") == "&lt;b&gt;x&lt;/b&gt;"
    assert "var(--blue)" in inline(r"$\blue{x}$")
    with pytest.raises(LatexError):
        inline(r"$\nosuchcommand$")


@pytest.mark.parametrize(
    ("value", "places", "text"),
    [
        (-0.001, 2, "0"),
        (100, 0, "100"),
        (2.50, 2, "2.5"),
        (Fraction(1, 3), 2, "1/3"),
        (1 - 2j, 2, "1-2i"),
        (3.14e-9, -1, r"3.1\times10^{-9}"),
        (-np.inf, 2, r"-\infty"),
    ],
)
def test_numbers(value, places, text):
    assert d.number(value, places) == text


def test_controls_keep_their_bounds():
    assert d.Slider("", 0, 5, 1, step=1).read(1e308) == 5
    assert d.Slider("", 1e-3, 10, 1, log=True).read(-99) == pytest.approx(1e-3)
    assert d.Handle((0, 0), (-1, 1), (2, 2), step=0.25).read([0.3, 1e308]).tolist() == [0.25, 2]
    assert d.Handle((0, 0), on=lambda p: (p[0], p[0] ** 2)).read([9, 0]).tolist() == [3.5, 12.25]
    assert d.Matrix("", np.eye(2), limit=3).read([[9, 0], [0, -9]]).tolist() == [[3, 0], [0, -3]]
    with pytest.raises(ValueError, match="0 to 2 points"):
        d.Points([[0, 0]], count=(0, 2)).read([[0, 0]] * 3)
