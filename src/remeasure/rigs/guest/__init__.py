"""A QEMU guest: a kernel and limits of our own, around one server."""

from remeasure.rigs.guest.runtime import Guest

__all__ = ["Guest"]
