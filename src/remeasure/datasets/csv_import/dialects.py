"""Detect the encoding and dialect of a user's CSV or TSV file, and read the file as rows of text."""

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

_MAX_LINE_LENGTH = 1 << 20
_SAMPLE_SIZE = 1 << 15
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
# For each key of `-p data_format`, the words that a user may type and the value that each word stands for.
_CHOICES = {
    "separator": _SEPARATORS,
    "quote": {"double": '"', "single": "'", "none": ""},
    "escape": {"backslash": "\\", "none": ""},
    "decimal": {"point": ".", "comma": ","},
    "dates": {"dmy": "dmy", "mdy": "mdy"},
    "header": {"yes": "yes", "no": "no"},
}
# Detection is limited to the encodings that Windows and spreadsheets write.
_ENCODINGS = [
    *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 932, 949)),
    *("gb18030", "big5", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
]
_MIN_ACCENTS_TO_TRUST_GUESS = 100
# The magic numbers of zip (and .xlsx), .xls, Parquet, PDF, xz, zstd and bzip2.
_BINARY_SIGNATURES = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"PAR1",
    b"%PDF",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"BZh91AY",
)

Row = tuple[int, list[str]]  # The number of the line on which a row starts, and the row's cells.


@dataclass(frozen=True)
class FileFormat:
    """How a delimited file is written. A field that is None was not given by the user, and must be detected."""

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: str | None = None

    @classmethod
    def parse(cls, text: str) -> "FileFormat":
        """Parse the value of `-p data_format`, such as "header=no decimal=comma"."""
        settings = {}
        for key, _, value in (part.partition("=") for part in text.lower().split()):
            if key == "encoding":
                try:
                    io.TextIOWrapper(io.BytesIO(), value)
                except LookupError:
                    raise BadInput(f"There is no encoding {value!r}. Examples are utf-8 and cp1252.") from None
            elif key not in _CHOICES:
                raise unknown("data_format setting", key, ["encoding", *_CHOICES])
            elif value not in _CHOICES[key].values() or not value:  # A character may be typed in place of its name.
                if value not in _CHOICES[key]:
                    raise unknown(key, value, _CHOICES[key])
                value = _CHOICES[key][value]
            settings[key] = value
        return cls(**settings)

    @property
    def separator_name(self) -> str:
        return next(name for name, character in _SEPARATORS.items() if character == self.separator)


@dataclass
class Anomalies:
    """The irregularities that `read_rows` met, which the user should be told about."""

    empty_rows: int = 0  # These rows were skipped.
    first_multiline_row: int | None = None  # The line of the first row that continues on the next line.
    first_backslash_row: int | None = None  # The line of the first backslash that was kept but may be an escape.


def format_hint(*choices: str) -> str:
    """Return the command-line arguments that a message suggests, as in "-p data_format header=no or …"."""
    return " or ".join(f"-p data_format {choice}" for choice in choices)


def detect_format(path: Path, given: FileFormat) -> FileFormat:
    """Return `given` with the encoding, separator, quote and escape that it leaves open detected from the file."""
    import clevercsv

    known = replace(given, encoding=given.encoding or _detect_encoding(path))
    with contextlib.closing(_decoded_lines(path, known)) as lines:
        sample = _join_sample(line for line in itertools.islice(lines, 500) if line.strip())
    if hint := re.match(r'"?sep=([,;|\t])"?\n', sample):  # Excel lets a first line such as sep=; name the separator.
        known, sample = replace(known, separator=known.separator or hint[1]), sample[hint.end() :]
    candidates = [known.separator] if known.separator else [character for character in ",;\t|" if character in sample]
    consistent = [character for character in candidates if _splits_evenly(sample, character)]
    if len(consistent) == 1:
        candidates = consistent
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates) if candidates and sample else None
    if dialect is None and len(candidates) > 1:
        choices = (f"separator={name}" for name, character in _SEPARATORS.items() if character in candidates)
        raise BadInput(f"The separator of {path.name} could not be detected. Add {format_hint(*choices)}.")
    separator = known.separator or (dialect and dialect.delimiter) or (candidates[0] if candidates else ",")
    quote = "'" if dialect and dialect.quotechar == "'" and re.search(r"^'|'$", sample, re.M) else '"'
    escape = "\\" if dialect and dialect.escapechar == "\\" else ""
    return replace(
        known,
        separator=separator,
        quote=quote if known.quote is None else known.quote,
        escape=escape if known.escape is None else known.escape,
    )


def read_rows(path: Path, file_format: FileFormat, anomalies: Anomalies) -> Generator[Row, None, None]:
    """Yield every row that is not empty, and note irregularities in `anomalies`. Cells keep their trailing spaces.

    `file_format` must come from `detect_format`.
    """
    assert file_format.separator is not None
    lines: Iterable[str] = _decoded_lines(path, file_format)
    if file_format.escape:  # Escapes are translated first, because the csv module would read \t as t and \N as N.
        literals = f"\\\n{file_format.separator}{file_format.quote}"
        meanings = {"t": "\t", "n": "\n", "r": "\r", **{character: character for character in literals}}
        lines = (re.sub(r"(?s)\\(.)", lambda m: "\\" + meanings.get(m[1], m[0]), line) for line in lines)
    reader = csv.reader(
        lines,
        delimiter=file_format.separator,
        quotechar=file_format.quote or None,
        quoting=csv.QUOTE_MINIMAL if file_format.quote else csv.QUOTE_NONE,
        escapechar=file_format.escape or None,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if not (text := "".join(cells)).strip(" \t\n\x1a\xa0"):
                anomalies.empty_rows += 1
            elif not (line == 1 and cells[0].startswith("sep=")):
                if reader.line_num > line:
                    anomalies.first_multiline_row = anomalies.first_multiline_row or line
                if "\\" in text and not file_format.escape and re.search(r"\\[\\tn]", text):
                    anomalies.first_backslash_row = anomalies.first_backslash_row or line
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:  # The csv module has one exception type, so only its message tells the causes apart.
        where = f"{path.name}, line {line:,}"
        if "field limit" in str(error):
            limit = f"{csv.field_size_limit():,} characters"
            raise BadInput(f"{where}: a value is over the limit of {limit}, or a quote is never closed.") from error
        cause = "a quote is never closed" if "end of data" in str(error) else "text follows a closing quote"
        hint = format_hint("quote=none", "escape=backslash")
        raise BadInput(f"{where}: {cause}. Correct the line, or add {hint}.") from error


def _splits_evenly(sample: str, separator: str) -> bool:
    """Return whether the separator gives every row of the sample the same number of fields, and more than one."""
    widths = {len(cells) for cells in csv.reader(io.StringIO(sample), delimiter=separator)}
    return len(widths) == 1 and widths != {1}


def _join_sample(lines: Iterable[str]) -> str:
    """Return as many whole lines as fit in the sample, or the start of the first line if even that is too long."""
    sample = ""
    for line in lines:
        if len(sample) + len(line) > _SAMPLE_SIZE:
            return sample or line[:_SAMPLE_SIZE]
        sample += line
    return sample


@contextlib.contextmanager
def _open_binary(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open the file, decompressing it if it is gzipped. An error in opening or reading it becomes `BadInput`."""
    try:
        with path.open("rb") as raw:
            content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            if content.peek(8).startswith(_BINARY_SIGNATURES):
                raise BadInput(f"{path.name} is a workbook or an archive. Save it as CSV, either plain or gzipped.")
            yield content
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"Cannot read {path.name}: {getattr(error, 'strerror', None) or error}.") from error


def _detect_encoding(path: Path) -> str:
    """Guess the file's encoding from its first lines that are not plain ASCII, however far into the file they are."""
    import chardet

    with _open_binary(path) as file:
        sample = file.peek(4096)[:4096]
        if b"\0" not in sample and not sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            lines = itertools.takewhile(lambda line: b"\0" not in line, iter(lambda: file.readline(_SAMPLE_SIZE), b""))
            sample = b"".join(itertools.islice((line for line in lines if not line.isascii()), 200))
    guess = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] if sample else "utf-8"
    if guess is None:
        raise BadInput(f"{path.name} is not text. Save it as CSV.")
    name = codecs.lookup(guess).name.removesuffix("-sig")
    if name.startswith("utf-16-"):  # chardet can mistake the byte order of a short sample.
        return "utf-16-le" if sample[1::2].count(0) > sample[::2].count(0) else "utf-16-be"
    accents = re.findall(rb"[\x80-\xff]+", sample)
    # A few isolated accents fit almost any encoding. cp1252, the most common one, is then a better bet than the guess.
    has_few_accents = len(accents) < _MIN_ACCENTS_TO_TRUST_GUESS and all(len(run) < 3 for run in accents)
    return "cp1252" if has_few_accents and not name.startswith("utf") else name


def _decoded_lines(path: Path, file_format: FileFormat) -> Generator[str, None, None]:
    """Yield the file's lines as text, and raise `BadInput` at a line that is too long or cannot be decoded."""
    with _open_binary(path) as file:
        text = io.TextIOWrapper(file, file_format.encoding, "surrogateescape")
        number = 0
        try:
            for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_LENGTH + 1), ""), start=1):
                if len(line) > _MAX_LINE_LENGTH:
                    limit = f"{_MAX_LINE_LENGTH:,} characters"
                    raise BadInput(f"{path.name}, line {number:,} is over the limit of {limit}.")
                if "\0" in line or (not line.isascii() and re.search("[\ud800-\udfff]", line)):
                    raise _decoding_error(path, f"line {number:,}", file_format)
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise _decoding_error(path, f"after line {number:,}", file_format) from error


def _decoding_error(path: Path, where: str, file_format: FileFormat) -> BadInput:
    return BadInput(
        f"{path.name}, {where}: this is not text in {file_format.encoding}. "
        f"Save the file as UTF-8, or add {format_hint('encoding=NAME')}."
    )
