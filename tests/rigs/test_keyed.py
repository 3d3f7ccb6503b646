import pytest

from remeasure.datasets import Keys
from remeasure.errors import BadInput
from remeasure.rigs.keyed import KeyedTable, Layout, fill

ORDERED = Layout(Keys("v7"), "id BINARY(16) PRIMARY KEY")
COLUMNS = """a TINYINT, b BIGINT UNSIGNED NOT NULL, price DECIMAL(4,2), share DECIMAL(3,3), r DOUBLE, flag BIT,
    d DATE, at TIMESTAMP NULL, name VARCHAR(30) COMMENT '{50%}', body TEXT, raw VARBINARY(9), state ENUM('new', 'old'),
    doc JSON, twice INT AS (a * 2), y YEAR,"""


@pytest.mark.parametrize("name", ["mysql:5.7", "mariadb:11.8"])
def test_any_ordinary_column_gets_values(make_server, name):
    db = make_server(name)
    fill(db, [KeyedTable("t", ORDERED, COLUMNS, "KEY (name), KEY (at)", rows=5000)])
    found = db.sql("SELECT COUNT(*), COUNT(DISTINCT name), MAX(LENGTH(body)), COUNT(DISTINCT at), COUNT(twice) FROM t")
    assert list(found.iloc[0]) == [5000, 5000, 200, 500, 5000]


def test_small_indexes_have_their_true_size_on_mariadb(make_server):
    """MariaDB's statistics give one leaf page for any small index."""
    db, table = make_server(), KeyedTable("t", ORDERED, "a INT", "KEY (a)", rows=3000)
    fill(db, [table])
    assert table.filled[db.name].bytes > 3000 * 60


@pytest.mark.parametrize(
    ("columns", "message"),
    [("a INT, oops", "cannot be made with these columns"), ("p POINT NOT NULL", "column p, of type")],
)
def test_columns_that_cannot_be_used_are_named(make_server, columns, message):
    with pytest.raises(BadInput, match=message):
        fill(make_server(), [KeyedTable("t", ORDERED, columns, rows=10)])
