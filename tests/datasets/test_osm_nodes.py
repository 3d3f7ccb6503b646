import re

from remeasure.datasets import map_nodes

LINE = r"[1-9]\d*\t(-?(0|[1-9]\d?)\.\d{7}\t){2}[1-9]\d*\t20\d\d-\d\d-\d\d \d\d:\d\d:\d\d\t([1-9]\d*\t){2}[a-z]{4,13}"


def test_nodes_have_the_same_format_and_width_as_in_the_post():
    batches = list(map_nodes(45_001))
    lines = b"".join(batches).decode().splitlines()
    ids = [int(line.partition("\t")[0]) for line in lines]
    assert len(lines) == 45_001 and ids == sorted(set(ids))
    assert all(re.fullmatch(LINE, line) for line in lines)
    assert 78 < sum(map(len, batches)) / len(lines) < 81
    assert len(batches) > 1 and batches == list(map_nodes(45_001)) != list(map_nodes(45_001, seed=2))
