"""A user's CSV or TSV file as rows of text, however it was saved."""

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from remeasure.errors import BadInput, unknown

_LONGEST_LINE = 1 << 20
_SAMPLE = 1 << 15
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_CHOICES = {
    "separator": _SEPARATORS,
    "quote": {"double": '"', "single": "'", "none": ""},
    "escape": {"backslash": "\\", "none": ""},
    "decimal": {"point": ".", "comma": ","},
    "dates": {"dmy": "dmy", "mdy": "mdy"},
    "header": {"yes": "yes", "no": "no"},
}
# What Windows and spreadsheets write.
_ENCODINGS = [
    *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 932, 949)),
    *("gb18030", "big5", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
]
_ENOUGH_ACCENTS = 100
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY")

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


@dataclass(frozen=True)
class Form:
    """How a file is written. None is what must be found out."""

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Form":
        said = {}
        for key, _, value in (part.partition("=") for part in text.lower().split()):
            if key == "encoding":
                try:
                    io.TextIOWrapper(io.BytesIO(), value)
                except LookupError:
                    raise BadInput(f"There is no encoding {value!r}. Examples are utf-8 and cp1252.") from None
            elif key not in _CHOICES:
                raise unknown("part of a format", key, ["encoding", *_CHOICES])
            elif value not in _CHOICES[key].values() or not value:
                if value not in _CHOICES[key]:
                    raise unknown(key, value, _CHOICES[key])
                value = _CHOICES[key][value]
            said[key] = value
        return cls(**said)

    @property
    def separator_name(self) -> str:
        return next(name for name, mark in _SEPARATORS.items() if mark == self.separator)


@dataclass
class Oddities:
    """What a reader of the rows should be told."""

    empty: int = 0  # Rows that were skipped.
    first_long: int | None = None  # The line of a row that goes on in the next.
    first_escape: int | None = None  # The line of a backslash that was kept, but may have been an escape.


def remedy(*choices: str) -> str:
    return " or ".join(f"-p data_format {choice}" for choice in choices)


def settle(path: Path, form: Form) -> Form:
    """With its encoding, separator, quote and escape."""
    import clevercsv

    form = replace(form, encoding=form.encoding or _encoding(path))
    with contextlib.closing(_lines(path, form)) as lines:
        sample = _sample(line for line in itertools.islice(lines, 500) if line.strip())
    if hint := re.match(r'"?sep=([,;|\t])"?\n', sample):  # Excel's.
        form, sample = replace(form, separator=form.separator or hint[1]), sample[hint.end() :]
    marks = [form.separator] if form.separator else [mark for mark in ",;\t|" if mark in sample]
    even = [mark for mark in marks if _splits_evenly(sample, mark)]
    marks = even if len(even) == 1 else marks
    found = clevercsv.Detector().detect(sample, delimiters=marks) if marks and sample else None
    if found is None and len(marks) > 1:
        choices = (f"separator={name}" for name, mark in _SEPARATORS.items() if mark in marks)
        raise BadInput(f"{path.name}: its separator is not clear. Add {remedy(*choices)}.")
    separator = form.separator or (found and found.delimiter) or (marks or [","])[0]
    quote = "'" if found and found.quotechar == "'" and re.search(r"^'|'$", sample, re.M) else '"'
    escape = "\\" if found and found.escapechar == "\\" else ""
    return replace(
        form,
        separator=separator,
        quote=quote if form.quote is None else form.quote,
        escape=escape if form.escape is None else form.escape,
    )


def rows(path: Path, form: Form, oddities: Oddities) -> Generator[Row, None, None]:
    """Every row that is not empty, with the spaces after its cells. `form` must be settled."""
    assert form.separator is not None
    lines: Iterable[str] = _lines(path, form)
    if form.escape:  # The csv module would read \t as t, and \N as N.
        meanings = {"t": "\t", "n": "\n", "r": "\r", **{one: one for one in f"\\\n{form.separator}{form.quote}"}}
        lines = (re.sub(r"(?s)\\(.)", lambda m: "\\" + meanings.get(m[1], m[0]), line) for line in lines)
    reader = csv.reader(
        lines,
        delimiter=form.separator,
        quotechar=form.quote or None,
        quoting=csv.QUOTE_MINIMAL if form.quote else csv.QUOTE_NONE,
        escapechar=form.escape or None,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if not (text := "".join(cells)).strip(" \t\n\x1a\xa0"):
                oddities.empty += 1
            elif not (line == 1 and cells[0].startswith("sep=")):
                if reader.line_num > line:
                    oddities.first_long = oddities.first_long or line
                if "\\" in text and not form.escape and re.search(r"\\[\\tn]", text):
                    oddities.first_escape = oddities.first_escape or line
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        where = f"{path.name}, line {line:,}"
        if "field limit" in str(error):
            limit = f"{csv.field_size_limit():,} characters"
            raise BadInput(f"{where}: a value is over the limit of {limit}, or a quote is never closed.") from error
        cause = "a quote is never closed" if "end of data" in str(error) else "text follows a closing quote"
        raise BadInput(f"{where}: {cause}. Mend it, or add {remedy('quote=none', 'escape=backslash')}.") from error


def _splits_evenly(sample: str, mark: str) -> bool:
    widths = {len(cells) for cells in csv.reader(io.StringIO(sample), delimiter=mark)}
    return len(widths) == 1 and widths != {1}


def _sample(lines: Iterable[str]) -> str:
    sample = ""
    for line in lines:
        if len(sample) + len(line) > _SAMPLE:
            return sample or line[:_SAMPLE]
        sample += line
    return sample


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with path.open("rb") as raw:
            content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            if content.peek(8).startswith(_NOT_TEXT):
                raise BadInput(f"{path.name} is a workbook or an archive. Save it as CSV; only gzip may pack it.")
            yield content
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from error


def _encoding(path: Path) -> str:
    """From the first lines that are not plain ASCII, which may be far in."""
    import chardet

    with _opened(path) as file:
        sample = file.peek(4096)[:4096]
        if b"\0" not in sample and not sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            lines = itertools.takewhile(lambda line: b"\0" not in line, iter(lambda: file.readline(_SAMPLE), b""))
            sample = b"".join(itertools.islice((line for line in lines if not line.isascii()), 200))
    found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] if sample else "utf-8"
    if found is None:
        raise BadInput(f"{path.name} is not text. Save it as CSV.")
    name = codecs.lookup(found).name.removesuffix("-sig")
    if name.startswith("utf-16-"):  # chardet mistakes the order of a short sample's bytes.
        return "utf-16-le" if sample[1::2].count(0) > sample[::2].count(0) else "utf-16-be"
    accents = re.findall(rb"[\x80-\xff]+", sample)
    # A few lone accents fit almost any encoding, and the guess is then worse than the commonest.
    is_weak = not name.startswith("utf") and len(accents) < _ENOUGH_ACCENTS and all(len(run) < 3 for run in accents)
    return "cp1252" if is_weak else name


def _lines(path: Path, form: Form) -> Generator[str, None, None]:
    with _opened(path) as file:
        text = io.TextIOWrapper(file, form.encoding, "surrogateescape")
        number = 0
        try:
            for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE + 1), ""), start=1):
                if len(line) > _LONGEST_LINE:
                    raise BadInput(f"{path.name}, line {number:,} is over the limit of {_LONGEST_LINE:,} characters.")
                if "\0" in line or (not line.isascii() and re.search("[\ud800-\udfff]", line)):
                    raise _undecodable(path, f"line {number:,}", form)
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise _undecodable(path, f"after line {number:,}", form) from error


def _undecodable(path: Path, where: str, form: Form) -> BadInput:
    return BadInput(
        f"{path.name}, {where}: this is not text in {form.encoding}. "
        f"Save it as UTF-8, or add {remedy('encoding=NAME')}."
    )
