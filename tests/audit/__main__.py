"""Count the fits whose certificate is ok while the answer is wrong. Exits with 1 if any is."""

import argparse
import re
import sys
from collections import Counter

from tests.audit.trial import JUDGES, OUTCOMES, WARNED, WRONG, outcome

parser = argparse.ArgumentParser(prog="python -m tests.audit", description=__doc__)
parser.add_argument("names", nargs="?", default="", help="only estimators that match this")
parser.add_argument("--count", type=int, default=200, help="problems for each estimator")
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument(
    "--spoil", type=float, default=0, help="test the judges: move each answer by this share"
)
options = parser.parse_args()

print("| estimator |", " | ".join(OUTCOMES), "| seeds wrong | seeds not ok |")
print("|---|" + "--:|" * len(OUTCOMES) + "---|---|")
total = Counter()
for name in filter(re.compile(options.names).search, JUDGES):
    tried = range(options.first, options.first + options.count)
    found = {seed: outcome(name, seed, options.spoil) for seed in tried}
    total += (counts := Counter(found.values()))
    seeds = [[seed for seed in found if found[seed] == kind][:10] for kind in (WRONG, WARNED)]
    print("", name, *(counts[kind] for kind in OUTCOMES), *seeds, "", sep=" | ", flush=True)
print("", "all", *(total[kind] for kind in OUTCOMES), "", "", "", sep=" | ")
sys.exit(total[WRONG] > 0)
