"""Read a user's file of SQL, a statement at a time, as the mysql client would split it."""

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from remeasure.errors import BadInput

_CLOSINGS = {
    "'": re.compile(r"(?:[^'\\]++|\\.)*+'", re.S),
    '"': re.compile(r'(?:[^"\\]++|\\.)*+"', re.S),
    "`": re.compile(r"[^`]*+`"),
    "/*": re.compile(r".*?\*/", re.S),
}

_FOR_THE_CLIENT = ("M!999999\\-", "!999999\\-")  # mariadb-dump's first line.


@dataclass(frozen=True)
class Statement:
    line: int
    text: str  # Bytes that are not UTF-8 are kept as surrogates, and go to the server as they were.


def statements(path: Path) -> Iterator[Statement]:
    """Plain comments are dropped. Version comments and hints are part of their statement."""
    delimiter, parts, first = ";", list[str](), 0
    inside, opened, keeping = "", 0, True  # The quote or comment that is open, where it began, and if it is kept.
    for number, line in enumerate(lines(path), start=1):
        if not (first or inside) and (command := re.match(r"\s*delimiter\s+(\S+)", line, re.I)):
            delimiter = command[1]
            continue
        plain, marks = _patterns(delimiter)
        position = 0
        while position < len(line):
            if inside:
                closing = _CLOSINGS[inside].match(line, position)
                end = closing.end() if closing else len(line)
                parts.append(line[position:end] if keeping else " ")
                position, inside = end, "" if closing else inside
                continue
            mark = marks.search(line, plain.match(line, position).end())  # type: ignore[union-attr]
            parts.append(line[position : mark.start() if mark else None])
            first = first or (number if parts[-1].strip() else 0)
            if mark is None:
                break
            position = mark.end()
            if mark[0] in (delimiter, "\\g", "\\G"):
                if first:
                    yield Statement(first, "".join(parts).strip())
                parts, first = [], 0
            elif mark[0] in ("#", "--"):
                parts.append("\n")
                break
            else:
                inside, opened = mark[0], number
                keeping = inside != "/*" or line.startswith(("!", "+", "M!"), position)
                keeping = keeping and not line.startswith(_FOR_THE_CLIENT, position)
                if keeping:
                    parts.append(inside)
                    first = first or number
    if inside:
        raise BadInput(f"{path.name}, line {opened}: the {inside} here is never closed.")
    if first:
        yield Statement(first, "".join(parts).strip())


@functools.cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What can be passed over in one go, such as a dump's rows, and what cannot."""
    plain = rf"""(?:[^'"`/#\\{re.escape(delimiter[0])}-]++|-(?!-)|'(?:[^'\\]++|\\.)*+')*+"""
    return re.compile(plain), re.compile(rf"""{re.escape(delimiter)}|\\[gG]|['"`]|/\*|#|--(?=\s|$)""")


def lines(path: Path) -> Generator[str, None, None]:
    try:
        with path.open("rb") as raw:
            packed = raw.peek(2).startswith(b"\x1f\x8b")
            content = gzip.GzipFile(fileobj=raw) if packed else raw
            wide = content.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield from io.TextIOWrapper(content, "utf-16" if wide else "utf-8-sig", "surrogateescape")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from error


def head(path: Path) -> str:
    """The starts of its first lines, which tell what made it."""
    with contextlib.closing(lines(path)) as read:
        return "".join(line if len(line) < 500 else "\n" for line in itertools.islice(read, 40))
