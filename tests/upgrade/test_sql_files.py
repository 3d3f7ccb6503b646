import gzip

import pytest

from remeasure.errors import BadInput
from remeasure.upgrade import sql_files

SCRIPT = """\
-- It's a comment; with a semicolon.
SELECT 'a;b', "c\\";", `d;`, 'it''s', 5--3;; # Another.
/* One
   more; */ SELECT /*+ HINT(t) */ 'é
-- not a comment'/* gap */AS x\\G
/*!40101 SET NAMES utf8 */;
DELIMITER $$
CREATE PROCEDURE p() BEGIN SELECT 1; END$$
delimiter ;
SELECT 2
-- The end, with no semicolon.
"""
EXPECTED = [
    (2, """SELECT 'a;b', "c\\";", `d;`, 'it''s', 5--3"""),
    (4, "SELECT /*+ HINT(t) */ 'é\n-- not a comment' AS x"),
    (6, "/*!40101 SET NAMES utf8 */"),
    (8, "CREATE PROCEDURE p() BEGIN SELECT 1; END"),
    (10, "SELECT 2"),
]


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.encode("utf-16"),
        gzip.compress(SCRIPT.encode(), mtime=0),
    ],
    ids=["plain", "Notepad", "PowerShell", "gzip"],
)
def test_a_script_splits_as_the_client_splits_it(tmp_path, saved):
    (tmp_path / "s.sql").write_bytes(saved)
    assert [(found.line, found.text) for found in sql_files.statements(tmp_path / "s.sql")] == EXPECTED


def test_binary_values_keep_their_bytes(tmp_path):
    (tmp_path / "s.sql").write_bytes(b"DO _binary '\xff\x85\x0c';")
    [found] = sql_files.statements(tmp_path / "s.sql")
    assert found.text.encode(errors="surrogateescape") == b"DO _binary '\xff\x85\x0c'"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"DO 1;\nDO 'x;\nDO 2;", "line 2: the ' here is never closed"),
        (gzip.compress(b"DO 1;", mtime=0)[:-9], "Cannot read"),
    ],
)
def test_a_damaged_script_is_named(tmp_path, content, said):
    (tmp_path / "s.sql").write_bytes(content)
    with pytest.raises(BadInput, match=said):
        list(sql_files.statements(tmp_path / "s.sql"))
