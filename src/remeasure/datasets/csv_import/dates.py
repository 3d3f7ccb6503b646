"""Dates and times, as people write them."""

import re
from datetime import datetime, time

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _DAY, _MONTH = r"(?P<year>[1-9]\d{3})", r"(?P<day>\d\d?)", r"(?P<month>\d\d?|[A-Za-z]{3,9})"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6}))?)?(?: ?(?P<half>[AP]M))?"

# Nobody puts the month first between dots.
READINGS = {
    "ymd": re.compile(rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}(?:[ T]{_CLOCK})?", re.ASCII),
    "dmy": re.compile(rf"{_DAY}[-/. ]{_MONTH}[-/. ]{_YEAR}(?:,? {_CLOCK})?", re.ASCII),
    "mdy": re.compile(rf"{_MONTH}[-/ ]{_DAY}(?:[-/ ]|, ){_YEAR}(?:,? {_CLOCK})?", re.ASCII),
    "time": re.compile(rf"(?=\d+:\d+:){_CLOCK}", re.ASCII),
}


def read(cell: str, reading: str) -> str | None:
    """In ISO's order, with a time only if it has one, and no zeros at the end of a fraction."""
    if (found := READINGS[reading].fullmatch(cell)) is None:
        return None
    parts = found.groupdict()
    hour = int(parts["hour"] or 0)
    hour = hour % 12 + 12 * (parts["half"] == "PM") if parts["half"] else hour
    try:
        clock = time(hour, int(parts["minute"] or 0), int(parts["second"] or 0)).isoformat()
        clock += f".{parts['fraction'] or ''}".rstrip("0").rstrip(".")
        if reading == "time":
            return clock
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"][:3].lower()) + 1
        day = datetime(int(parts["year"]), month, int(parts["day"])).date().isoformat()
    except ValueError:
        return None
    return f"{day} {clock}" if parts["hour"] else day
