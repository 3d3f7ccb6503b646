"""Run one server in a QEMU virtual machine, whose kernel options and limits an experiment can choose."""

from remeasure.rigs.guest.runtime import Guest

__all__ = ["Guest"]
