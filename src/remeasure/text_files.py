"""Read a user's small text file, whichever encoding and line endings their editor saved it with."""

import codecs
from pathlib import Path

from remeasure.errors import BadInput

_MAX_BYTES = 1 << 20


def read(path: Path, what: str) -> str:
    """Return the text of a file of up to 1 MB, with Unix line endings and no-break spaces turned into spaces.

    The file may be in UTF-8, UTF-16 with a byte order mark, or cp1252. `what` names the kind of file in errors.
    """
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the {what} {path}: {error.strerror}.") from error
    if len(content) > _MAX_BYTES:
        raise BadInput(f"The {what} {path} is over the limit of 1 MB.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise BadInput(f"The {what} {path} is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")
