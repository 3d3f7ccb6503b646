"""A short summary of what a workload returned, so that the harness can tell whether two arms did the same work."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self


@dataclass(frozen=True)
class ResultDigest:
    """The size and checksum of one result."""

    count: int
    checksum: str = ""
    unit: Literal["rows", "changed", "bytes"] = "rows"
    """What `count` counts: rows returned, rows changed or bytes stored. Only returned rows have a checksum."""
    full_checksum: str | None = None
    """For a user's statement, a checksum of all the rows. `checksum` then covers only what the SQL determines."""

    @classmethod
    def of_rows(cls, rows: Iterable[Sequence[object]]) -> Self:
        """Digest rows in any order. Values count as text, because servers give the same number different types."""
        lines = sorted(repr([value if value is None else str(value) for value in row]) for row in rows)
        return cls(len(lines), hashlib.sha256(repr(lines).encode()).hexdigest()[:10])

    @property
    def determined_part(self) -> Self:
        """The digest without the rows that the SQL leaves to chance."""
        return replace(self, full_checksum=None)

    def __str__(self) -> str:
        if self.unit != "rows":
            return f"{self.count} {self.unit}"
        if self.full_checksum is None:
            return f"{self.count}:{self.checksum}"
        return f"{self.count}:{self.checksum}/{self.full_checksum}"


def to_stored(results: Collection[ResultDigest]) -> str:
    """Return the `result` that a record stores for an arm that gave these distinct results."""
    if len(results) > 1:
        return "varies"
    return "".join(map(str, results))


def stored_count(result: str | None) -> int | None:
    """Read the count back from a record's `result`. It is None if the result varied, or if there was none."""
    count = re.match(r"\d+", result or "")
    return int(count[0]) if count else None
