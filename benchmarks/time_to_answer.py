"""Time whole runs of `remeasure compare`, with its defaults. PYTHON may be that of another release's environment.

python benchmarks/time_to_answer.py tenfold [PYTHON]  # Two tiny statements, of which one does ten times the work.
python benchmarks/time_to_answer.py many [PYTHON]     # The 203 query fingerprints of `upgrade.py planted`.
"""

import json
import random
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import detection
import upgrade


def compare(python: str, folder: Path, *arguments: str) -> None:
    """Print how long the command took, and each statement that it called slower, faster or failed."""
    began = time.perf_counter()
    command = [python, "-m", "remeasure", "compare", *arguments, "--json"]
    record = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
    flagged = [each for each in record["findings"] if each["verdict"] in ("slower", "faster", "failed")]
    listed = ", ".join(f"{each['claim']} {each['verdict']} ({each['ratio']})" for each in flagged)
    print(f"{time.perf_counter() - began:.1f} s for {len(record['findings'])} statements: {listed}", flush=True)


def tenfold(python: str, folder: Path) -> None:
    """The first run has a setup that no cache has seen, and the others may reuse it."""
    (folder / "setup.sql").write_text(f"{detection.SETUP} DO '{secrets.token_hex()}';")
    (folder / "query.sql").write_text(f"{detection.QUERY}; SELECT n FROM t WHERE id = 7")
    servers = [f"mysql:8.4+lock_wait_timeout={rows}" for rows in (1_500, 30_000)]  # The round trip takes up the rest.
    for _ in range(3):
        compare(python, folder, *servers, "--setup", "setup.sql", "--query", "query.sql")


def many(python: str, folder: Path) -> None:
    chance = random.Random(1)
    upgrade.record(folder, [*upgrade.ordinary(chance), *upgrade.ordinary(chance), upgrade.JOIN, upgrade.LOOSE])
    files = ["--setup", "dump.sql", "--query", "slow.log", "--statements", "300"]
    compare(python, folder, upgrade.BASE, upgrade.PLANTED, *files)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"tenfold": tenfold, "many": many}[sys.argv[1]]([*sys.argv, sys.executable][2], Path(name))
