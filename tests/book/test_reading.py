"""The book as a reader meets it, in Chromium."""

import json

import pytest

from gramian import book
from gramian.book import site
from gramian.book.contents import modules
from tests.book.serving import PROGRAM, running
from tests.browser import browser, page  # noqa: F401

LOCAL = ("http://127.0.0.1:", "file:", "data:")
READY = """async () => {
  const deadline = Date.now() + 180_000;  // a first frame may wait for the compiler
  for (let waiting; (waiting = document.querySelector(".waiting")); ) {
    if (Date.now() > deadline || !waiting.textContent.startsWith("Preparing"))
      throw new Error(waiting.textContent);
    await new Promise((done) => setTimeout(done, 10));
  }
}"""
# One script for each check, since a round trip to the browser costs more than a frame.
UNRESPONSIVE = """async () => {
  const responds = async (stage) => {
    const drawing = stage.querySelector(".drawing"), before = drawing.innerHTML;
    for (const control of stage.querySelectorAll(".handle, input"))
      for (const [i, key] of ["ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft"].entries()) {
        if (control.matches(".handle"))
          control.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        else if (control.matches("[type=radio], [type=checkbox]")) control.click();
        else {
          control.value = +control.min + ((control.max - control.min) * (i + 1)) / 4;
          control.dispatchEvent(new Event("input", { bubbles: true }));
        }
        if (stage.ariaBusy === "true")
          await new Promise((done) => stage.addEventListener("drawn", done, { once: true }));
        if (drawing.innerHTML !== before) return true;
      }
  };
  const dead = [];
  for (const figure of document.querySelectorAll("figure"))
    if (!(await responds(figure.querySelector(".stage")))) dead.push(figure.dataset.address);
  return dead;
}"""
SPILLS = """() => {
  const outside = (item, box) => {
    const [a, b] = [item.getBoundingClientRect(), box.getBoundingClientRect()];
    return a.left < b.left - 1 || a.right > b.right + 1;
  };
  const items = document.querySelectorAll(".label, .tick, .stage math, .controls > *");
  const spilt = [...items].filter((item) => outside(item, item.closest(".stage")));
  for (const reading of document.querySelectorAll("[data-shows] math"))
    if (outside(reading, reading.closest("[data-shows]"))) spilt.push(reading);
  for (const code of document.querySelectorAll(".code pre"))
    if (innerWidth > 1000 && code.scrollWidth > code.clientWidth) spilt.push(code);
  const wide = document.documentElement.scrollWidth > innerWidth;
  return [...spilt.map((item) => item.textContent), ...(wide ? ["the page"] : [])];
}"""


@pytest.fixture(scope="module")
def shared_tab(browser):  # noqa: F811
    return browser.new_page(reduced_motion="reduce")


@pytest.fixture
def tab(shared_tab):
    """One tab for all, which keeps the fonts. An error or an outside request fails the test."""
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(str(error)),
        "console": lambda message: message.type == "error" and problems.append(message.text),
        "request": lambda r: r.url.startswith(LOCAL) or problems.append(r.url),
    }
    for event, listener in listeners.items():
        shared_tab.on(event, listener)
    shared_tab.set_viewport_size({"width": 1200, "height": 900})
    yield shared_tab
    for event, listener in listeners.items():
        shared_tab.remove_listener(event, listener)
    assert problems == []


def visit(tab, address, number):
    tab.goto(address + modules()[number].url)
    tab.evaluate(READY)


def settle(tab):
    tab.wait_for_function("() => !document.querySelector('[aria-busy=true]')")


def position(handle):
    return [float(value) for value in handle.get_attribute("data-at").split()]


def pixel(tab, x, y):
    plot = tab.locator(".plot").first
    plot.scroll_into_view_if_needed()
    box, (left, right, bottom, top) = plot.bounding_box(), plot.get_attribute("data-view").split()
    across = (x - float(left)) / (float(right) - float(left))
    down = (float(top) - y) / (float(top) - float(bottom))
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(tab, handle, x, y):
    tab.mouse.move(*pixel(tab, *position(handle)))
    tab.mouse.down()
    tab.mouse.move(*pixel(tab, x, y), steps=5)
    tab.mouse.up()
    settle(tab)


def test_page_loads_responds_and_fits_a_phone(tab, address, module):
    visit(tab, address, module.number)
    assert tab.evaluate(UNRESPONSIVE) == []
    assert tab.evaluate(SPILLS) == []
    tab.set_viewport_size({"width": 375, "height": 700})
    assert tab.evaluate(SPILLS) == []


def test_dragging_and_keys_give_the_right_sum(tab, address):
    visit(tab, address, 2)
    u = tab.locator("[data-name=u]")
    drag(tab, u, -1, 2)
    assert position(u) == [-1, 2]
    assert tab.text_content(".status").endswith("=(−1.9,4.7)")  # u + 1.8 (−0.5, 1.5)
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowDown"):
        tab.keyboard.press(key)
    tab.locator("[name=c]").fill("-1")
    settle(tab)
    assert tab.text_content(".status") == "(−0.8,1.5)−1(−0.5,1.5)=(−0.3,0)"
    tab.click("[type=reset]")
    settle(tab)
    assert position(u) == [2.5, -0.5]


def test_a_collapse_is_explained(tab, address):
    visit(tab, address, 3)
    drag(tab, tab.locator("[data-name=v]"), -1, -0.25)
    assert "collapsed" in tab.text_content(".status.alert")
    assert "Out of reach" in tab.text_content(".notes")


def test_a_held_point_stays_on_its_line_until_the_matrix_changes(tab, address):
    visit(tab, address, 10)
    x = tab.locator("[data-name=x]")
    drag(tab, x, 2, -1)
    assert position(x) == pytest.approx([2.5, 0])
    assert "(2.5,−1.25)" in tab.text_content(".status")
    tab.locator("[name=A]").last.fill("1")
    settle(tab)
    assert tab.text_content(".status").startswith("Rank 2, nullity 0, and Ax=(0,−2)")


def test_one_request_is_in_flight_and_the_latest_wins(tab, address):
    visit(tab, address, 2)
    tab.evaluate("""() => {
      const send = fetch;
      window.sent = 0;
      window.fetch = (url) => (sent++, send(url));
      const slider = document.querySelector("[name=c]");
      for (slider.value of [0.1, 0.2, 0.3, 0.4])
        slider.dispatchEvent(new Event("input", { bubbles: true }));
    }""")
    settle(tab)
    assert tab.text_content("[data-shows=c]") == "0.4"
    assert tab.evaluate("sent") == 2


def test_points_come_and_go(tab):
    program = """
from gramian.book import contents, drawing as d

@d.figure(P=d.Points([[0, 0]], count=(1, 2), step=1))
def dots(P):
    plane = d.Plane()
    plane.handle("P", P)
    return d.Drawing(plane, caption=str(P.astype(int).tolist()))

contents.Module.figure = lambda self, name: dots
"""

    def points():
        settle(tab)
        return json.loads(tab.text_content(".status"))

    with running(program + PROGRAM) as address:
        visit(tab, address, 2)
        for spot in ((2, 1), (-2, -2)):
            tab.mouse.click(*pixel(tab, *spot))
        assert points() == [[0, 0], [2, 1]]
        tab.mouse.dblclick(*pixel(tab, 0, 0))
        assert points() == [[2, 1]]
        tab.keyboard.press("Delete")
        assert points() == [[2, 1]]


def test_loops_play_unless_motion_is_reduced(tab, page, address):  # noqa: F811
    visit(tab, address, 1)
    assert tab.text_content(".play") == "Play"
    tab.locator("[name=t]").fill("0.8")
    settle(tab)
    assert "One vector of 35 numbers" in tab.text_content(".status")

    visit(page, address, 1)
    page.locator(".stage").scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('[name=t]').value > 0.07")
    page.click(".play")
    assert page.text_content(".play") == "Play"


def test_answers_progress_theme_and_search(tab, address):
    visit(tab, address, 4)
    tab.click("[data-right='0']")
    assert not tab.is_visible("details p")
    tab.click("[data-right='1']")
    assert tab.is_visible("details p")
    tab.wait_for_selector("[aria-current].done", state="attached")
    tab.click("#theme")
    tab.click(".brand")
    assert tab.text_content("main .done") == "4Coordinates"
    assert tab.text_content("#resume") == "Continue: Coordinates"
    assert tab.get_attribute("html", "data-theme") == "dark"
    tab.keyboard.press("/")
    tab.keyboard.type("kept lost")
    tab.wait_for_selector("#results a:first-child[href^='10-']")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**/10-*")


def test_the_exported_site_works_from_disk(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "modules", lambda: {n: modules()[n] for n in (5, 6)})
    tab.goto(book.export(tmp_path).as_uri())
    tab.click("main [data-number='5']")
    assert position(tab.locator(".handle").first) == [1.3, 0.4]
    tab.click("[rel=next]")
    tab.wait_for_load_state("networkidle")
    tab.click(".play")
    tab.wait_for_function("() => document.querySelector('.status').textContent.includes('first')")
