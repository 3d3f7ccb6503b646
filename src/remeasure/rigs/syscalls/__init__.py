"""System calls: count a server's, price one, and make each dearer."""

from remeasure.measure.machine import mitigations
from remeasure.rigs.syscalls.empty_calls import EmptyCalls
from remeasure.rigs.syscalls.strace import count
from remeasure.rigs.syscalls.toll import Toll

__all__ = ["EmptyCalls", "Toll", "count", "mitigations"]
