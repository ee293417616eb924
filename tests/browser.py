"""Headless Chromium, for tests of pages. Import both fixtures: `browser` and `page`."""

import os
import shutil
from importlib.util import find_spec

import pytest

# Chromium would otherwise call home at every start.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    """One browser to a module: Playwright's event loop would upset other modules' asyncio."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program or not find_spec("playwright"):
        reason = "Playwright is not installed" if program else "there is no chromium on PATH"
        (pytest.fail if os.environ.get("GRAMIAN_REQUIRE_BROWSER") else pytest.skip)(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab. An uncaught error in a page's script fails the test."""
    tab, errors = browser.new_page(viewport={"width": 1200, "height": 900}), []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    tab.close()
    assert errors == []
