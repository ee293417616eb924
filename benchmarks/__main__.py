"""Measure gramian beside its peers. Exits with 1 if a target is missed."""

import argparse
import pkgutil
import sys
from importlib import import_module

from threadpoolctl import threadpool_info

from benchmarks import suites
from benchmarks.first_call import run_first_call
from benchmarks.harness import judge, run_suite

FAMILIES = [module.name for module in pkgutil.iter_modules(suites.__path__)]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)} (default: all)")
parser.add_argument("--suite", default="", help="only suites whose name contains this")
parser.add_argument("--case", default="", help="only inputs that match this; no first call")
parser.add_argument("--without", action="append", default=[], help="leave out this peer")
options = parser.parse_args()

missed = []
for family in options.families or FAMILIES:
    module, ratios = import_module(f"benchmarks.suites.{family}"), []
    for suite in module.SUITES:
        if options.suite in suite.name:
            found, misses = run_suite(suite, options.case, options.without)
            ratios += found
            missed += misses
            if suite.first_call and not options.case:
                missed += run_first_call(suite)
    if hasattr(module, "TARGET"):
        missed += judge(f"All of {family}", ratios, module.TARGET)

pools = {
    f"{pool['internal_api']} {pool.get('architecture') or ''} × {pool['num_threads']}"
    for pool in threadpool_info()
}
print("\nNative thread pools:", ", ".join(sorted(pools)))
print("\n".join(["Missed:", *missed]) if missed else "All targets met.")
sys.exit(bool(missed))
