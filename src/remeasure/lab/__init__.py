"""The interface of a chapter's notebook. With `remeasure.datasets` and the rigs, it is all that a chapter imports."""

from remeasure.chapters.parameters import pick
from remeasure.display.words import in_words, listing
from remeasure.errors import BadInput, Unavailable
from remeasure.findings.judging import Fact
from remeasure.lab.lab import Lab
from remeasure.workloads.configured import Configured
from remeasure.workloads.load import Load, RowFile
from remeasure.workloads.query import Query
from remeasure.workloads.script import Script
from remeasure.workloads.sysbench import Sysbench

__all__ = [
    "BadInput",
    "Configured",
    "Fact",
    "Lab",
    "Load",
    "Query",
    "RowFile",
    "Script",
    "Sysbench",
    "Unavailable",
    "in_words",
    "listing",
    "pick",
]
