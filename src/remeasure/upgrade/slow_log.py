"""A slow query log of MySQL's, Percona Server's or MariaDB's, streamed and summed by the statements' shapes."""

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

RARE = "rare shapes"  # Those that were forgotten, to bound the memory.
_REPLAYED = {"SELECT", "WITH", "TABLE", "INSERT", "REPLACE", "UPDATE", "DELETE", "CALL"}
_LONGEST, _MOST_KEPT = 1 << 20, 30 << 20  # Characters: of one statement, and of all the samples.
_MOST_ROWS = 200_000  # A result is held in memory, to be compared.
_EACH_SHAPE = 600  # What it costs to keep one, beside its sample.
_BANNER = re.compile(r"\S.*, Version: .* started with:$|Tcp port: |TCP Port: |Time\s+Id\s+Command\s+Argument$", re.M)
_OF_A_BACKUP = "SELECT /*!40001 SQL_NO_CACHE */"


@dataclass
class Entry:
    line: int
    seconds: float = 0
    rows: int = 0
    schema: str | None = None
    timestamp: int | None = None
    sql: str = ""


@dataclass
class Shape:
    sample: Entry
    """One of its statements, drawn with a chance that follows its time."""
    seconds: float = 0
    calls: int = 0


@dataclass
class Log:
    shapes: list[Shape] = field(default_factory=list)  # The heaviest first.
    entries: int = 0
    seconds: float = 0
    passed_over: Counter[str] = field(default_factory=Counter)  # Microseconds, by what kept them from a replay.


def is_one(path: Path) -> bool:
    head = sql_files.head(path)
    return bool(_BANNER.match(head) or re.search(r"^# User@Host: .*\n(#.*\n)*# Query_time: ", head, re.M))


def read(path: Path) -> Log:
    log, shapes, kept, chance = Log(), dict[bytes, Shape](), 0, random.Random(1)
    for entry in _entries(path):
        log.entries += 1
        log.seconds += entry.seconds
        if log.entries % 50_000 == 0:
            progress.report(f"Reading {path.name}: {log.entries:,} entries")
        if why := _unfit(entry):
            log.passed_over[why] += round(1e6 * entry.seconds)
            continue
        key = hashlib.md5(f"{entry.schema} {sql_text.fingerprint(entry.sql)}".encode(), usedforsecurity=False).digest()
        if (shape := shapes.get(key)) is None:
            shape = shapes[key] = Shape(entry)
            kept += _EACH_SHAPE + len(entry.sql)
        shape.calls, shape.seconds = shape.calls + 1, shape.seconds + entry.seconds
        if chance.random() * shape.seconds < entry.seconds:
            kept, shape.sample = kept + len(entry.sql) - len(shape.sample.sql), entry
        if kept > _MOST_KEPT:
            for lightest in sorted(shapes, key=lambda one: shapes[one].seconds)[: len(shapes) // 2]:
                gone = shapes.pop(lightest)
                kept -= _EACH_SHAPE + len(gone.sample.sql)
                log.passed_over[RARE] += round(1e6 * gone.seconds)
    log.shapes = sorted(shapes.values(), key=lambda shape: -shape.seconds)
    return log


def _unfit(entry: Entry) -> str | None:
    sql = entry.sql
    if len(sql) > _LONGEST:
        return "statements of over 1 MB"
    if not sql.isascii() and re.search("[\udc80-\udcff]", sql):
        return "statements that are not UTF-8"
    if sql.startswith(_OF_A_BACKUP) or re.search(r"(?i)\bINTO\s+(OUT|DUMP)FILE\b", sql):
        return "backups"
    if entry.rows > _MOST_ROWS:
        return f"results of over {_MOST_ROWS:,} rows"
    if (verb := sql_text.verb(sql)) not in _REPLAYED:
        return verb if re.fullmatch("[A-Z]{2,12}", verb) else "commands"
    return None


def _entries(path: Path) -> Iterator[Entry]:
    """MySQL names the schema only when it differs from the last entry's."""
    entry, schema, body, size = None, None, list[str](), 0
    for number, line in enumerate(sql_files.lines(path), start=1):
        if line.startswith(("# User@Host: ", "# Time: ")) or (line.endswith(":\n") and _BANNER.match(line)):
            if entry and body:
                entry.schema, entry.sql = schema, "".join(body).strip().removesuffix(";")
                yield entry
            entry, body, size = Entry(number) if line[2] == "U" else None, [], 0
        elif entry is None:
            continue
        elif body or line.startswith("# administrator command"):
            if size <= _LONGEST:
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
    if entry and body and body[-1].rstrip().endswith(";"):  # A log that is in use may end in mid-entry.
        entry.schema, entry.sql = schema, "".join(body).strip().removesuffix(";")
        yield entry
