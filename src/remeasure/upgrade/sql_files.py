"""Read a user's file of SQL one statement at a time, splitting it as the mysql client would."""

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

# For each way to open a string, an identifier or a comment, the pattern that reaches to its end.
_CLOSINGS = {
    "'": re.compile(r"(?:[^'\\]++|\\.)*+'", re.S),
    '"': re.compile(r'(?:[^"\\]++|\\.)*+"', re.S),
    "`": re.compile(r"[^`]*+`"),
    "/*": re.compile(r".*?\*/", re.S),
}

_SANDBOX_COMMENTS = ("M!999999\\-", "!999999\\-")  # mariadb-dump's first line, which only its client understands.


@dataclass(frozen=True)
class Statement:
    """A statement, with the number of the line on which it begins."""

    line: int
    text: str  # Bytes that are not UTF-8 are kept as surrogates, so that they reach the server unchanged.


def statements(path: Path) -> Iterator[Statement]:
    """Yield a file's statements. Plain comments are dropped, but version comments and optimizer hints are kept."""
    delimiter, parts, first_line = ";", list[str](), 0
    # The quote or comment that is open, the line on which it opened, and whether its text is kept.
    opening, opened_on, is_kept = "", 0, True
    for number, line in enumerate(lines(path), start=1):
        if not (first_line or opening) and (command := re.match(r"\s*delimiter\s+(\S+)", line, re.I)):
            delimiter = command[1]
            continue
        plain_text, tokens = _patterns(delimiter)
        position = 0
        while position < len(line):
            if opening:
                closing = _CLOSINGS[opening].match(line, position)
                end = closing.end() if closing else len(line)
                parts.append(line[position:end] if is_kept else " ")
                position, opening = end, "" if closing else opening
                continue
            token = tokens.search(line, plain_text.match(line, position).end())  # type: ignore[union-attr]
            parts.append(line[position : token.start() if token else None])
            first_line = first_line or (number if parts[-1].strip() else 0)
            if token is None:
                break
            position = token.end()
            if token[0] in (delimiter, "\\g", "\\G"):
                if first_line:
                    yield Statement(first_line, "".join(parts).strip())
                parts, first_line = [], 0
            elif token[0] in ("#", "--"):
                parts.append("\n")
                break
            else:
                opening, opened_on = token[0], number
                is_kept = opening != "/*" or line.startswith(("!", "+", "M!"), position)
                is_kept = is_kept and not line.startswith(_SANDBOX_COMMENTS, position)
                if is_kept:
                    parts.append(opening)
                    first_line = first_line or number
    if opening:
        raise BadInput(f"{path.name}, line {opened_on}: the {opening} here is never closed.")
    if first_line:
        yield Statement(first_line, "".join(parts).strip())


@functools.cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return a pattern for text that can be skipped in one go, such as a dump's rows, and one for the next token."""
    plain_text = rf"""(?:[^'"`/#\\{re.escape(delimiter[0])}-]++|-(?!-)|'(?:[^'\\]++|\\.)*+')*+"""
    return re.compile(plain_text), re.compile(rf"""{re.escape(delimiter)}|\\[gG]|['"`]|/\*|#|--(?=\s|$)""")


def lines(path: Path) -> Generator[str, None, None]:
    """Yield the lines of a file, which may be gzipped, and may be UTF-16 if it has a byte order mark."""
    try:
        with path.open("rb") as raw:
            is_gzipped = raw.peek(2).startswith(b"\x1f\x8b")
            content = gzip.GzipFile(fileobj=raw) if is_gzipped else raw
            is_utf16 = content.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield from io.TextIOWrapper(content, "utf-16" if is_utf16 else "utf-8-sig", "surrogateescape")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from error


def head(path: Path) -> str:
    """Return a file's first 40 lines, which show what program wrote it. Very long lines are left empty."""
    with contextlib.closing(lines(path)) as read:
        return "".join(line if len(line) < 500 else "\n" for line in itertools.islice(read, 40))
