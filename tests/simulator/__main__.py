"""Runs seeds of the fault simulator. See docs/reference/simulator.md."""

import argparse
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from simulator.simulation import simulate

parser = argparse.ArgumentParser("python tests/simulator", description=__doc__)
parser.add_argument("first", nargs="?", type=int, default=0, help="the first seed (default: 0)")
parser.add_argument("count", nargs="?", type=int, default=100, help="how many (default: 100)")
arguments = parser.parse_args()
if arguments.count < 1:
    parser.error("count must be at least 1")

seen, failed = Counter(), []
began, began_cpu = time.monotonic(), time.process_time()
for done, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
    try:
        simulate(seed, seen)
    except Exception:
        failed.append(seed)
        print(f"Seed {seed} failed. To repeat it: ./dev python tests/simulator {seed} 1")
        print(traceback.format_exc(-4), flush=True)
    if done % 100 == 0 or done == arguments.count:
        wall_s, cpu_s = time.monotonic() - began, time.process_time() - began_cpu
        passed = f"{done - len(failed)} of {done} seeds passed"
        print(f"{passed} in {wall_s:.1f} s ({cpu_s:.1f} s of CPU)", flush=True)
print(", ".join(f"{name}: {count:,}" for name, count in sorted(seen.items())))
sys.exit(f"Failed seeds: {failed}" if failed else 0)
