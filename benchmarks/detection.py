"""Count how often `remeasure compare` finds a known extra 3 % of work, and how often it raises a false alarm.

python benchmarks/detection.py [SERVER [RUNTIME]]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETUP = """
CREATE TABLE digit (n INT);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT);
INSERT INTO t (n) SELECT a.n FROM digit a, digit b, digit c, digit d, digit e WHERE e.n < 3;
"""
# A setting that has no other effect here tells each server how many rows to read.
QUERY = "SELECT SUM(n) > 0 FROM t WHERE id <= @@lock_wait_timeout"
ROWS = 20_000


def compare(server: str, runtime: str, extra: float) -> tuple[str, float, float]:
    """Return the verdict, the ratio, and the seconds that the whole command took."""
    names = [f"{server}+lock_wait_timeout={round(rows)}" for rows in (ROWS, ROWS * (1 + extra))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "setup.sql").write_text(SETUP)
        Path(folder, "query.sql").write_text(QUERY)
        options = ["--setup", "setup.sql", "--query", "query.sql", "--runtime", runtime, "--json"]
        command = [sys.executable, "-m", "remeasure", "compare", *names, *options]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
    [finding] = json.loads(done.stdout)["findings"]
    return finding["verdict"], finding["ratio"], time.perf_counter() - began


def main(server: str = "mysql:8.4", runtime: str = "auto") -> None:
    for extra, repeats in ((0.03, 10), (0, 20)):
        runs = []
        for _ in range(repeats):
            runs.append(compare(server, runtime, extra))
            print(f"+{extra:.0%}: {runs[-1][0]}, {runs[-1][1]:.3f}, in {runs[-1][2]:.0f} s", flush=True)
        verdicts, ratios, seconds = zip(*runs, strict=True)
        print(
            f"With {extra:.0%} more work: {verdicts.count('slower')} of {repeats} slower and "
            f"{verdicts.count('faster')} faster; ratios {min(ratios):.3f} to {max(ratios):.3f}; "
            f"{min(seconds):.0f} to {max(seconds):.0f} s each."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
