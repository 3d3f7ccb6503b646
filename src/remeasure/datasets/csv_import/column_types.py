"""The type that holds all of a column's values whole, and each value as a server prints it."""

import re
from dataclasses import dataclass
from decimal import Decimal

from remeasure.datasets.csv_import import dates

ABSENT = frozenset(["", "\\N"])
NULLS = ABSENT | {"NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "-"}  # Among numbers or dates.

_SPACES = " '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
# A leading zero, or a plus before many digits, marks a code or a telephone number. So does the bare E of 12E3.
_NUMBERS = {
    mark: re.compile(
        rf"(?:[-−]|\+(?![\d ]{{7}}))?(?=[{mark}]?\d)(?:0|[1-9]\d*|[1-9]\d{{0,2}}([{others}])\d{{3}}(?:\1\d{{3}})*)?"
        rf"(?:[{mark}]\d+(?:[eE]\d\d?$)?)?(?:[eE][-+]\d\d?)?",
        re.ASCII,
    )
    for mark, others in _GROUPING.items()
}
_PLAIN = {mark: str.maketrans({**dict.fromkeys(others), mark: ".", "−": "-"}) for mark, others in _GROUPING.items()}
_DOUBTFUL = re.compile("[.,]")
_MOST_DIGITS, _MOST_PLACES = 65, 30
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def is_typed(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (*_NUMBERS.values(), *dates.READINGS.values()))


@dataclass
class Column:
    """It `sees` every value, and keeps the readings that fit them all: a decimal mark, or an order of a date."""

    name: str
    readings: dict[str, list[int]]  # The most digits before the mark, and after it.
    longest: int = 0
    typed: int = 0  # Values that a reading fitted, or would have.
    untyped: int = 0
    null_words: int = 0
    first_misfit: int | None = None  # The line at which the last reading failed.
    first_doubt: tuple[int, str] | None = None  # A value whose meaning hangs on the reading.

    @classmethod
    def called(cls, name: str, decimal: str | None, date_order: str | None) -> "Column":
        orders = ("ymd", "time", date_order) if date_order else dates.READINGS
        return cls(name, {reading: [0, 0] for reading in (*(decimal or _NUMBERS), *orders)})

    def sees(self, line: int, cell: str) -> None:
        if len(cell) > self.longest:
            self.longest = len(cell)
        if cell in NULLS:
            self.null_words += cell not in ABSENT
        elif self.readings:
            for reading, most in list(self.readings.items()):
                if (size := _size(cell, reading)) is None:
                    del self.readings[reading]
                elif size[0] > most[0] or size[1] > most[1]:
                    most[:] = map(max, most, size)
                    if sum(most) > _MOST_DIGITS or most[1] > _MOST_PLACES:
                        del self.readings[reading]
            if not self.readings:
                self.first_misfit = line
            elif self.first_doubt is None and (_DOUBTFUL.search(cell) or "mdy" in self.readings):
                self.first_doubt = line, cell
            self.typed += bool(self.readings)
        elif self.typed + self.untyped < 1000:  # Enough to tell a stray word from a column of words.
            self.typed, self.untyped = (
                (self.typed + 1, self.untyped) if is_typed(cell) else (self.typed, self.untyped + 1)
            )

    @property
    def reading(self) -> str | None:
        """None for text."""
        return next(iter(self.readings), None) if self.typed else None

    @property
    def candidates(self) -> list[str]:
        """The readings that are left, if the choice matters."""
        return list(self.readings) if self.first_doubt else []

    @property
    def is_mixed(self) -> bool:
        """Whether it is text only for the sake of a few values."""
        return self.first_misfit is not None and self.typed > self.untyped + 1

    def sql_type(self, widest: int) -> str:
        """Text of over `widest` characters may be stored outside its row."""
        if self.reading is None:
            long = "TEXT" if self.longest < 1 << 14 else "MEDIUMTEXT"
            return f"VARCHAR({max(1, self.longest)})" if self.longest <= widest else long
        digits, places = self.readings[self.reading]
        if self.reading in dates.READINGS:
            kind = "TIME" if self.reading == "time" else "DATETIME" if digits else "DATE"
            return f"{kind}({places})" if places else kind
        if places or digits > 18:
            return f"DECIMAL({digits + places},{places})"
        return "INT" if digits < 10 else "BIGINT"

    def printed(self, cell: str) -> str:
        """For LOAD DATA."""
        if (reading := self.reading) is None:
            return "\\N" if cell in ABSENT else cell.translate(_ESCAPES)
        if cell in NULLS:
            return "\\N"
        digits, places = self.readings[reading]
        if reading in _NUMBERS:
            if not places and cell.isdigit():
                return cell
            number = Decimal(cell.translate(_PLAIN[reading]))
            return f"{number or number.copy_abs():.{places}f}"
        moment, _, fraction = str(dates.read(cell, reading)).partition(".")
        moment += " 00:00:00" * (bool(digits) and ":" not in moment)
        return f"{moment}.{fraction:0<{places}}" if places else moment


def _size(cell: str, reading: str) -> tuple[int, int] | None:
    """Its digits before the mark and after it, if it can be read so. A date alone has none."""
    if reading in _NUMBERS:
        if cell.isdigit() and cell.isascii() and cell[0] != "0":
            return len(cell), 0
        if not _NUMBERS[reading].fullmatch(cell):
            return None
        whole, _, fraction = f"{Decimal(cell.translate(_PLAIN[reading])):f}".lstrip("-").partition(".")
        return len(whole), len(fraction.rstrip("0"))
    moment = dates.read(cell, reading)
    return None if moment is None else (int(":" in moment), len(moment.partition(".")[2]))
