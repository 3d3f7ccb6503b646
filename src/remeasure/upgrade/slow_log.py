"""Stream a slow query log of MySQL, Percona Server or MariaDB, and sum its time by query fingerprint."""

import hashlib
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from remeasure import progress
from remeasure.servers import sql_text
from remeasure.upgrade import sql_files

RARE_QUERIES = "rare queries"  # The reason given for fingerprints that were dropped to bound the memory.

_REPLAYED_VERBS = {"SELECT", "WITH", "TABLE", "INSERT", "REPLACE", "UPDATE", "DELETE", "CALL"}
_MAX_STATEMENT_LENGTH = 1 << 20
_MAX_RESULT_ROWS = 200_000  # A result is held in memory while it is compared.
_MAX_MEMORY = 30 << 20  # The characters of all the samples, plus the overhead of each query class.
_OVERHEAD_PER_CLASS = 600
_BANNER = re.compile(r"\S.*, Version: .* started with:$|Tcp port: |TCP Port: |Time\s+Id\s+Command\s+Argument$", re.M)
_MYSQLDUMP_SELECT = "SELECT /*!40001 SQL_NO_CACHE */"


@dataclass
class Entry:
    """One logged statement."""

    line: int
    seconds: float = 0
    rows: int = 0
    schema: str | None = None
    timestamp: int | None = None
    sql: str = ""


@dataclass
class QueryClass:
    """All the logged statements that have the same fingerprint and ran in the same schema."""

    sample: Entry
    """One of its statements, drawn with a probability in proportion to its time."""
    seconds: float = 0
    calls: int = 0


@dataclass
class SlowLog:
    """The totals of a whole log."""

    classes: list[QueryClass] = field(default_factory=list)  # The one with the most total time comes first.
    entries: int = 0
    seconds: float = 0
    skipped_microseconds: Counter[str] = field(default_factory=Counter)  # By the reason for not replaying them.


def is_slow_log(path: Path) -> bool:
    head = sql_files.head(path)
    return bool(_BANNER.match(head) or re.search(r"^# User@Host: .*\n(#.*\n)*# Query_time: ", head, re.M))


def read(path: Path) -> SlowLog:
    """Sum up a log in bounded memory. When that is full, the half of the classes with the least time is dropped."""
    log, classes, memory, rng = SlowLog(), dict[bytes, QueryClass](), 0, random.Random(1)
    for entry in _entries(path):
        log.entries += 1
        log.seconds += entry.seconds
        if log.entries % 50_000 == 0:
            progress.report(f"Reading {path.name}: {log.entries:,} entries")
        if reason := _reason_to_skip(entry):
            log.skipped_microseconds[reason] += round(1e6 * entry.seconds)
            continue
        key = hashlib.md5(f"{entry.schema} {sql_text.fingerprint(entry.sql)}".encode(), usedforsecurity=False).digest()
        if (query_class := classes.get(key)) is None:
            query_class = classes[key] = QueryClass(entry)
            memory += _OVERHEAD_PER_CLASS + len(entry.sql)
        query_class.calls += 1
        query_class.seconds += entry.seconds
        if rng.random() * query_class.seconds < entry.seconds:
            memory += len(entry.sql) - len(query_class.sample.sql)
            query_class.sample = entry
        if memory > _MAX_MEMORY:
            for lightest in sorted(classes, key=lambda key: classes[key].seconds)[: len(classes) // 2]:
                dropped = classes.pop(lightest)
                memory -= _OVERHEAD_PER_CLASS + len(dropped.sample.sql)
                log.skipped_microseconds[RARE_QUERIES] += round(1e6 * dropped.seconds)
    log.classes = sorted(classes.values(), key=lambda query_class: -query_class.seconds)
    return log


def _reason_to_skip(entry: Entry) -> str | None:
    """Return the kind of entry that this is, as the report lists it, if that kind is not replayed."""
    sql = entry.sql
    if len(sql) > _MAX_STATEMENT_LENGTH:
        return "statements of over 1 MB"
    if not sql.isascii() and re.search("[\udc80-\udcff]", sql):
        return "statements that are not UTF-8"
    if sql.startswith(_MYSQLDUMP_SELECT) or re.search(r"(?i)\bINTO\s+(OUT|DUMP)FILE\b", sql):
        return "backups"
    if entry.rows > _MAX_RESULT_ROWS:
        return f"results of over {_MAX_RESULT_ROWS:,} rows"
    if (verb := sql_text.verb(sql)) not in _REPLAYED_VERBS:
        return verb if re.fullmatch("[A-Z]{2,12}", verb) else "commands"
    return None


def _entries(path: Path) -> Iterator[Entry]:
    """Yield each entry of a log. MySQL names the schema only when it changes, so the last one is carried over."""
    entry, schema, body, size = None, None, list[str](), 0
    for number, line in enumerate(sql_files.lines(path), start=1):
        if line.startswith(("# User@Host: ", "# Time: ")) or (line.endswith(":\n") and _BANNER.match(line)):
            if entry and body:
                entry.schema, entry.sql = schema, "".join(body).strip().removesuffix(";")
                yield entry
            entry, body, size = Entry(number) if line.startswith("# User@Host: ") else None, [], 0
        elif entry is None:
            continue
        elif body or line.startswith("# administrator command"):
            if size <= _MAX_STATEMENT_LENGTH:
                body.append(line)
                size += len(line)
        elif line.startswith("#"):
            if found := re.match(r"# Query_time: (\d+\.?\d*)(?:.* Rows_sent: (\d+))?", line):
                entry.seconds, entry.rows = float(found[1]), int(found[2] or 0)
            elif found := re.match(r"#(?: Thread_id: \d+ )? Schema: (\S*)", line):
                schema = found[1] or None
        elif entry.timestamp is None and (found := re.fullmatch(r"use (.+);\n", line)):
            schema = sql_text.unquoted(found[1])
        elif entry.timestamp is None and (found := re.fullmatch(r"SET (?:\w+=\d+,)*timestamp=(\d+)[.\d]*;\n", line)):
            entry.timestamp = int(found[1])
        else:
            entry.line, size = number, len(line)
            body.append(line)
    if entry and body and body[-1].rstrip().endswith(";"):  # A log that is still being written may end in mid-entry.
        entry.schema, entry.sql = schema, "".join(body).strip().removesuffix(";")
        yield entry
