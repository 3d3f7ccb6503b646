import os
from types import SimpleNamespace

import psutil
import pytest

from remeasure.rigs import awake


def loops():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if os.sched_getscheduler(child.pid) == os.SCHED_IDLE and not child.children()]


@pytest.mark.parametrize(
    ("is_virtual", "wanted", "min_share", "notes"),
    [(True, True, 0, [awake.KEPT]), (True, True, 99, [awake.REFUSED]), (True, False, 0, []), (False, True, 0, [])],
)
def test_each_cpu_has_a_loop_only_while_the_page_says_so(
    make_server, monkeypatch, is_virtual, wanted, min_share, notes
):
    monkeypatch.setattr(awake, "is_virtual", lambda: is_virtual)
    monkeypatch.setattr(awake, "_MIN_CPU_SHARE", min_share)
    shown = []
    with awake.awake(SimpleNamespace(show=shown.append), make_server(), wanted):
        running = loops()
        cpus = sorted(cpu for loop in running for cpu in loop.cpu_affinity())
    assert shown == notes
    assert cpus == (sorted(os.sched_getaffinity(0)) if notes == [awake.KEPT] else [])
    _, left = psutil.wait_procs(running, timeout=5)
    assert all(loop.status() == psutil.STATUS_ZOMBIE for loop in left)
