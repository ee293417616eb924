"""Run contenders side by side, and judge the ratios against a target."""

import ctypes
import gc
import re
import statistics
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

OURS = "gramian"


@dataclass(frozen=True)
class Contest:
    """One input, ready to run.

    `contenders` maps "gramian" and each peer to a call without arguments, or to None for a peer
    that is not installed. `error` turns what a call returned into a figure; lower is better.
    `memory_limit` is the most that gramian may take beyond the data, in bytes.
    """

    contenders: dict[str, Callable | None]
    error: Callable
    memory_limit: float | None = None


@dataclass(frozen=True)
class Suite:
    """A target over a varied set of inputs.

    `cases` maps a name to a call that builds the Contest, so that one input is in memory at a time.
    `target` is for the geometric mean of the time of the fastest of `against` (default: all peers)
    over ours; it is None where the family has one `TARGET` for all its suites. `first_call` is a
    program in two parts, imports and work, timed in a fresh process. Each contender is run again
    and again for about `seconds`.
    """

    name: str
    cases: dict[str, Callable[[], Contest]]
    error: str
    target: float | None
    against: tuple[str, ...] = ()
    first_call: tuple[str, str] | None = None
    seconds: float = 0.7


class UnavailableError(Exception):
    """A case cannot run here, for want of data."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: float
    error: float


def _memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _run_watching_memory(call):
    """The call's result and time, and the rise in resident memory at its peak (NaN off Linux)."""
    gc.collect()
    before = float("nan")
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = _memory("VmRSS")
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return result, seconds, (_memory("VmHWM") - before if before > 0 else before)


def measure(call, error, warm_up, budget):
    """The best time of several runs; a call that takes seconds runs once."""
    time.sleep(0.15)  # lets the last contender's threads stop spinning
    if warm_up:
        call()
    result, seconds, peak = _run_watching_memory(call)
    times = [seconds]
    while sum(times) < budget or (len(times) < 3 and seconds < 2 * budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return Measurement(min(times), peak, error(result))


def _run_contest(contest, skipped_peers, budget):
    found = {}
    for name, call in contest.contenders.items():
        if call is not None and name not in skipped_peers:
            with warnings.catch_warnings():
                # A failed certificate of ours is no result at all.
                warnings.simplefilter("error" if name == OURS else "ignore")
                found[name] = measure(call, contest.error, name == OURS, budget)
    return found


def judge(name, ratios, target, rival="the fastest peer"):
    """Print the geometric mean of the ratios, and return the list of targets missed."""
    if not ratios:
        return []
    mean, goal = statistics.geometric_mean(ratios), f", target {target:g}×" if target else ""
    print(f"\n{name}, geometric mean: {mean:.2f}× {rival} (least {min(ratios):.2f}×{goal}).")
    return [f"{name}: {mean:.2f}× is below {target:g}×"] if target and mean < target else []


def run_suite(suite, only="", skipped_peers=()):
    """Print a Markdown table of the suite, and return its ratios and the targets missed."""
    print(f"\n### {suite.name}\n\n| input | library | seconds | {suite.error} | peak MB | ratio |")
    print("|---|---|--:|--:|--:|--:|")
    ratios, missed = [], []
    for case, build in suite.cases.items():
        if not re.search(only, case):
            continue
        try:
            contest = build()
        except UnavailableError as reason:
            print(f"| {case} | skipped: {reason} | | | | |")
            continue
        found = _run_contest(contest, skipped_peers, suite.seconds)
        ours = found[OURS]
        for name, m in found.items():
            label, ratio = (case, "") if name == OURS else ("", f"{m.seconds / ours.seconds:.2f}")
            figures = f"{m.seconds:.3g} | {m.error:.3g} | {m.peak_bytes / 1e6:.1f}"
            print(f"| {label} | {name} | {figures} | {ratio} |", flush=True)
        rivals = [name for name in suite.against or found if name in found and name != OURS]
        if rivals:
            ratios.append(min(found[name].seconds for name in rivals) / ours.seconds)
        if found.get("scikit-learn", ours).seconds < ours.seconds:
            missed.append(f"{suite.name}, {case}: slower than scikit-learn")
        if contest.memory_limit and ours.peak_bytes > contest.memory_limit:
            missed.append(f"{suite.name}, {case}: over {contest.memory_limit / 1e6:.1f} MB")
    rival = " or ".join(suite.against) or "the fastest peer"
    return ratios, missed + judge(suite.name, ratios, suite.target, rival)
