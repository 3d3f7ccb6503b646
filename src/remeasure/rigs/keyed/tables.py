"""Tables that differ in their keys, filled in the order in which an application would fill them."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from remeasure.datasets import column_values as values
from remeasure.datasets.keys import Keys
from remeasure.errors import BadInput, RunFailed
from remeasure.servers.server import Server

_BATCH = 4_000
_COLUMNS = """SELECT column_name, data_type,
    COALESCE(character_maximum_length, numeric_precision - COALESCE(numeric_scale, 0), 0),
    COALESCE(generation_expression, '') <> '', is_nullable = 'YES' OR column_default IS NOT NULL
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = :name ORDER BY ordinal_position"""
# MariaDB counts one leaf in any small index. There all but the root are leaves, or are reserved to be.
_LEAVES = """SELECT table_name, index_name, @@innodb_page_size * IF(MIN(stat_value) > 1, MIN(stat_value),
    GREATEST(1, MAX(stat_value) - 1)) FROM mysql.innodb_index_stats WHERE database_name = DATABASE()
    AND stat_name IN ('n_leaf_pages', 'size') AND table_name IN (:name, :map) GROUP BY 1, 2"""


@dataclass(frozen=True)
class Layout:
    """A way to key a table. In its SQL, `{t}` is the table, `{key}` a key and `{n}` the row's number."""

    keys: Keys
    key: str
    """The definitions of the key's columns."""
    values: str = "{key}"
    """Their values."""
    _: KW_ONLY
    map: str = ""
    """The definitions of a second table, `{t}_map`."""
    before: Sequence[str] = ()
    """Statements to send before each row's INSERT. While a table is filled, only the INSERTs among them are."""


@dataclass(frozen=True)
class Filled:
    rows: int
    bytes: int
    columns: list[values.Column]


@dataclass(frozen=True, eq=False)
class KeyedTable:
    """A layout with other `columns` and `indexes`, to be filled to so many `rows`, or `size` bytes of leaf pages."""

    name: str
    layout: Layout
    columns: str = ""
    indexes: str = ""
    _: KW_ONLY
    rows: int | None = None
    size: float | None = None
    of_index: str | None = None
    """The one index that `size` is for. By default it is for all, those of the map too."""
    filled: dict[str, Filled] = field(default_factory=dict, init=False, repr=False)

    @property
    def names(self) -> list[str]:
        return [self.name, *([f"{self.name}_map"] if self.layout.map else [])]

    def _leaves(self, server: Server) -> dict[str, int]:
        """The bytes in each index's leaf pages. The map's indexes have "map " before their names."""
        server.sql(f"ANALYZE TABLE {', '.join(self.names)}")
        found = server.sql(_LEAVES, name=self.name, map=f"{self.name}_map").to_numpy()
        return {f"{'map ' * (table != self.name)}{index}": int(size) for table, index, size in found}

    def file_size(self, server: Server) -> int:
        """The bytes in its files."""
        return sum((server.running().data / server.schema / f"{name}.ibd").stat().st_size for name in self.names)

    def statements(self, server: Server, count: int) -> Iterator[list[str]]:
        """For each of the rows that come next, what to send."""
        filled, templates = self.filled[server.name], self._templates()
        for row in self._rows(filled.columns, filled.rows, count):
            yield [template.format_map(row) for template in templates]

    def fill(self, server: Server) -> None:
        columns = self._create(server)
        inserts = [template.split(" VALUES ") for template in self._templates() if template.startswith("INSERT")]
        rows = 0
        with server.session() as connection:
            while (wanted := self._still_wanted(server, rows)) > 0:
                for first in range(rows, rows + wanted, _BATCH):
                    batch = list(self._rows(columns, first, min(_BATCH, rows + wanted - first)))
                    for head, tail in inserts:
                        listed = ",".join(map(tail.format_map, batch))
                        connection.exec_driver_sql(f"{head.format(t=self.name)} VALUES {listed}")
                rows += wanted
        self.filled[server.name] = Filled(rows, sum(self._leaves(server).values()), columns)

    def _templates(self) -> list[str]:
        return [*self.layout.before, f"INSERT INTO {{t}} VALUES ({self.layout.values}{{others}})"]

    def _rows(self, columns: Sequence[values.Column], first: int, count: int) -> Iterator[dict[str, Any]]:
        keys = self.layout.keys
        others = values.values(columns, first, count, keys.per_second)
        for number, (key, rest) in enumerate(zip(keys.literals(first, count), others, strict=True), start=first + 1):
            yield {"t": self.name, "key": key, "n": number, "others": rest}

    def _create(self, server: Server) -> list[values.Column]:
        """Returns the other columns. No statistics are recomputed behind a trial's back."""
        name, options = self.name, "ENGINE=InnoDB CHARSET=latin1 STATS_PERSISTENT=1 STATS_AUTO_RECALC=0"
        if self.layout.map:
            server.sql(f"CREATE TABLE {name}_map ({self.layout.map}) {options}")
        own = self.layout.key.count(",") + 1
        parts = (part.strip(" ,\t\r\n") for part in (self.layout.key, self.columns, self.indexes))
        try:
            server.sql(f"CREATE TABLE {name} ({', '.join(filter(None, parts))}) {options}")
        except RunFailed as error:
            raise BadInput(f"The table cannot be made with these columns and indexes. {error}") from error
        found = server.sql(_COLUMNS, name=name).to_numpy()[own:]
        return [values.Column(str(n), str(kind), int(length), bool(g), bool(o)) for n, kind, length, g, o in found]

    def _still_wanted(self, server: Server, rows: int) -> int:
        """Close in on the size from below, since the bytes for each row change as a B-tree grows."""
        if self.size is None:
            return (self.rows or 0) - rows
        if rows == 0:
            return 200
        leaves = self._leaves(server)
        size = leaves[self.of_index] if self.of_index else sum(leaves.values())
        if size >= 0.98 * self.size:
            return 0
        missing = rows * (self.size / size - 1)
        return max(50, round(min(30 * rows, missing * (0.8 if missing > rows / 4 else 1))))


def fill(server: Server, tables: Iterable[KeyedTable]) -> None:
    """Create and fill tables, two at a time."""
    server.running()
    threads = ThreadPoolExecutor(2)
    try:
        list(threads.map(lambda table: table.fill(server), tables))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
