"""Special equipment that only some chapters need, such as a QEMU guest or an object store.

Notebooks import each of these modules directly.
"""
