"""Test that the nightly check raises no false alarm on real runs, and catches a real change on the first night.

python benchmarks/alarms.py quiet [NIGHTS]   # Checks hash-joins and collations against data/accepted.
python benchmarks/alarms.py planted          # Changes a setting in the option file of hash-joins' server, then checks.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

COMMAND = [sys.executable, "-m", "remeasure"]
PLANTED = {"a fact": "optimizer_switch=block_nested_loop=off", "a ratio": "join_buffer_size=4K"}


def quiet(folder: Path, nights: int) -> None:
    for night in range(1, nights + 1):
        check = [*COMMAND, "check", "hash-joins", "collations", "--json", "--runs", folder]
        done = subprocess.run(check, capture_output=True, text=True)
        states = Counter(diff["state"] for line in done.stdout.splitlines() for diff in json.loads(line)["findings"])
        print(f"Night {night}: exit status {done.returncode}, {dict(states.most_common())}", flush=True)


def planted(folder: Path) -> None:
    options = folder / "ours.cnf"
    options.write_text("[mysqld]\n")
    run = [*COMMAND, "run", "hash-joins", "-p", "servers", "mysql:8.4+ours.cnf", "--json"]
    accepted = json.loads(subprocess.run(run, cwd=folder, capture_output=True, check=True).stdout)["id"]
    subprocess.run([*COMMAND, "accept", accepted, "--why", "Before", "--baseline", "ours"], cwd=folder, check=True)
    for kind, line in PLANTED.items():
        options.write_text(f"[mysqld]\n{line}\n")
        check = [*COMMAND, "check", "hash-joins", "--baseline", "ours"]
        done = subprocess.run(check, cwd=folder, capture_output=True, text=True)
        print(f"For {kind}, {line}: exit status {done.returncode}\n{done.stdout}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if sys.argv[1:] == ["planted"]:
            planted(Path(name))
        else:
            quiet(Path(name), int(sys.argv[2]) if sys.argv[2:] else 10)
