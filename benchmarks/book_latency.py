"""Time from a reader's input to the redrawn figure, in Chromium.

    python -m benchmarks.book_latency [MODULE ...]

Each figure's first handle is dragged round a circle, or else its first slider is swept. The time
runs from the input event until the new frame is in the page and laid out.
"""

import shutil
import sys

import numpy as np
from playwright.sync_api import sync_playwright

from gramian.book.contents import modules
from tests.book.serving import running
from tests.browser import FLAGS, PROGRAMS

TARGET_MS = 30  # for the median
MOVES = """async (stage) => {
  const times = [], handle = stage.querySelector(".handle");
  const input = stage.querySelector("[type=range]") ?? stage.querySelector("input");
  const box = (handle ?? input).getBoundingClientRect();
  for (let i = 0; i < 30; i++) {
    await new Promise(requestAnimationFrame);
    const drawn = new Promise((done) => stage.addEventListener("drawn", done, { once: true }));
    const start = performance.now();
    if (handle) {
      const at = { clientX: box.x + 50 * Math.cos(i / 5), clientY: box.y + 50 * Math.sin(i / 5) };
      handle.dispatchEvent(new PointerEvent("pointermove", at));
    } else {
      if (input.type === "range") input.value = +input.min + ((input.max - input.min) * i) / 29;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    }
    await drawn;
    stage.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times;
}"""


def latencies(tab, stage):
    if handle := stage.query_selector(".handle"):
        handle.hover(force=True)
        tab.mouse.down()
    times = stage.evaluate(MOVES)
    tab.mouse.up()
    return times


def main(numbers):
    slow = 0
    with running() as address, sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, PROGRAMS)))
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        tab = browser.new_page(reduced_motion="reduce")
        print("| module | figure | median, ms | worst, ms |\n|---|---|---|---|")
        for module in (modules()[number] for number in numbers):
            tab.goto(address + module.url)
            tab.wait_for_function("() => !document.querySelector('.waiting')", timeout=180_000)
            stages = tab.query_selector_all(".stage")
            for name, stage in zip(module.figure_names, stages, strict=True):
                times = latencies(tab, stage)
                slow += np.median(times) >= TARGET_MS
                print(f"| {module.number} | {name} | {np.median(times):.1f} | {max(times):.1f} |")
    print(f"\n{slow} figures miss the target of {TARGET_MS} ms.")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main([int(argument) for argument in sys.argv[1:]] or modules()))
