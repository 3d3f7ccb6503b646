"""A chapter to run, with all that decides how."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from remeasure.chapters.chapter import Chapter
from remeasure.findings.runs import Run


@dataclass(frozen=True, eq=False)
class Job:
    chapter: Chapter
    profile: str
    values: dict[str, Any]
    runtime: str | None = None  # None lets the machine that runs it choose.
    minutes: float | None = None  # Its time limit.
    vendor_images: bool = False
    check: str | None = None
    confirms: str | None = None


# Runs jobs until none is left, and gives each with its run as it ends. The caller may add more meanwhile.
Dispatch = Callable[[deque[Job]], Iterator[tuple[Job, Run]]]
