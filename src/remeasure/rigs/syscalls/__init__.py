"""System calls: count a server's, price one, and make each dearer."""

from remeasure.measure.machine import mitigations
from remeasure.rigs.syscalls.counting import count
from remeasure.rigs.syscalls.prices import EmptyCalls
from remeasure.rigs.syscalls.toll import Toll

__all__ = ["EmptyCalls", "Toll", "count", "mitigations"]
