import gzip

import pytest
import shop
from support import INPUTS, QUICKEST

from remeasure.upgrade import slow_log

ENTRY = """\
# Time: 2024-05-01T10:00:00.000000Z
# User@Host: app[app] @ localhost []  Id:     8
# Query_time: {}  Lock_time: 0.000001 Rows_sent: 1  Rows_examined: 3
SET timestamp=1714557600;
{};
"""


def read(tmp_path, *entries, tail=""):
    (tmp_path / "slow.log").write_text("".join(ENTRY.format(*entry) for entry in entries) + tail)
    return slow_log.read(tmp_path / "slow.log")


@pytest.mark.parametrize("name", ["mysql:5.7", "mysql:8.4+log_slow_extra=ON", f"{QUICKEST}+log_slow_verbosity=full"])
def test_a_real_log_is_grouped_by_fingerprint(make_server, tmp_path, name):
    server = make_server(name)
    shop.fill(server)
    awkward = "SELECT name,\n# A comment.\n 'a;\nb' FROM customer"
    lists = [f"select * from `order` where id IN ({', '.join(map(str, range(n)))})" for n in (1, 2, 5)]
    path = shop.slow_log(server, tmp_path / "slow.log", ["SELECT SLEEP(0.3)", awkward, *lists, "SHOW TABLES"])
    assert slow_log.is_slow_log(path) and not slow_log.is_slow_log(INPUTS / "shop-queries.sql")
    log = slow_log.read(path)
    found = {query_class.sample.sql: query_class for query_class in log.classes}
    assert found["SELECT SLEEP(0.3)"].seconds >= 0.3 and found[awkward].sample.schema == "shop"
    assert [query_class.calls for sql, query_class in found.items() if sql in lists] == [3]
    assert "SHOW" in log.skipped_microseconds
    assert sum(
        query_class.seconds for query_class in log.classes
    ) + log.skipped_microseconds.total() / 1e6 == pytest.approx(log.seconds)
    line = path.read_text().splitlines()[found[awkward].sample.line - 1]
    assert line == "SELECT name,"
    (tmp_path / "slow.gz").write_bytes(gzip.compress(path.read_bytes().replace(b"\n", b"\r\n")))
    assert slow_log.read(tmp_path / "slow.gz") == log


def test_query_classes_are_weighted_by_their_total_time(tmp_path):
    log = read(
        tmp_path, (5, "SELECT a FROM t"), *[(2, f"SELECT b FROM t WHERE c = {n}") for n in range(3)], (9, "COMMIT")
    )
    assert [(query_class.calls, query_class.seconds) for query_class in log.classes] == [(3, 6), (1, 5)]
    assert (log.entries, log.seconds, log.skipped_microseconds) == (5, 20, {"COMMIT": 9_000_000})


def test_the_sample_is_one_that_took_the_time(tmp_path):
    quick = [(0.000001, f"SELECT {n}") for n in range(50)]
    assert read(tmp_path, *quick, (100, "SELECT 777"), *quick).classes[0].sample.sql == "SELECT 777"


def test_an_entry_that_is_still_being_written_is_left_out(tmp_path):
    log = read(tmp_path, (1, "SELECT a FROM t"), tail=ENTRY.format(1, "DELETE FROM t WHERE a = 1")[:-14])
    assert [query_class.sample.sql for query_class in log.classes] == ["SELECT a FROM t"]


def test_rare_queries_give_way_and_their_time_still_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(slow_log, "_MAX_MEMORY", 10_000)
    log = read(tmp_path, (50, "SELECT heavy"), *[(1, f"SELECT column_{n}") for n in range(100)])
    assert log.classes[0].sample.sql == "SELECT heavy" and len(log.classes) < 20
    assert (
        sum(query_class.seconds for query_class in log.classes) + log.skipped_microseconds[slow_log.RARE_QUERIES] / 1e6
        == 150
    )
