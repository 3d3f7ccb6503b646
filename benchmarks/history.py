"""How long the book takes to build, from the reference edition and with years of nights.

python benchmarks/history.py [NIGHTS]

The nights are made up from the reference records, in a temporary folder that no book keeps.
"""

import math
import random
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from remeasure.chapters import chapter as chapters
from remeasure.findings import record
from remeasure.findings.record import Summary
from remeasure.regression import alarm_rules, baselines
from remeasure.regression.check_results import CheckResult


def make_nights(folder: Path, nights: int) -> None:
    chance = random.Random(1)
    for chapter in chapters.load_all():
        kept = record.read(chapter.reference_file)
        base = Summary.of(kept)
        baselines.accept(base, "Made up, for a benchmark.", folder / "accepted")
        for night in range(1, nights + 1):
            findings = [finding.model_copy() for finding in base.findings]
            for one in findings:
                if one.ratio and one.low and one.high:
                    drift = math.exp(chance.gauss(0, 0.02))
                    one.ratio, one.low, one.high = one.ratio * drift, one.low * drift, one.high * drift
            started = base.started - timedelta(days=night)
            stamp = f"{started:%Y%m%dT%H%M%SZ}-0000"
            machine = base.machine.model_copy(update={"kernel": f"Linux {night // 200}"})
            changed = {"id": f"{chapter.name}-{stamp}", "started": started, "findings": findings, "machine": machine}
            held = alarm_rules.diff_findings(base, base.model_copy(update=changed))
            checked = CheckResult(chapter=chapter.name, check=stamp, started=started, baseline=base.id, findings=held)
            run = folder / "runs" / chapter.name / stamp
            run.mkdir(parents=True)
            (run / "record.json").write_text(kept.model_copy(update=changed).model_dump_json())
            (run / "check.json").write_text(checked.model_dump_json(exclude_none=True))


def build(*options: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "remeasure", "book", *options], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> None:
    nights = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone = build("--reference", "--out", folder / "site")
        make_nights(folder, nights)
        whole = build("--runs", folder / "runs", "--baseline", folder / "accepted", "--out", folder / "site")
    print(f"{len(chapters.names())} chapters: {alone:.0f} s from the reference, {whole:.0f} s with {nights:,} nights")


if __name__ == "__main__":
    main()
