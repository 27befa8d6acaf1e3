"""Kill writers at random moments, and verify after each: python benchmarks/faults.py [KILLS] [SEED]"""

import runpy
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent.parent / "tests"

if __name__ == "__main__":
    kills, seed = (*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :])
    sys.path.insert(0, str(TESTS))
    with tempfile.TemporaryDirectory() as folder:
        writes = runpy.run_path(str(TESTS / "faults.py"))["kill_writers"](folder, kills, seed)
    print(f"{kills} kills, {writes:,} acknowledged writes: none lost, no document in part, every check clean")
