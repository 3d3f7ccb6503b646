"""Keep `env/lock.py` working in books that `remeasure init` made with an earlier release. New code uses `rigs.s3`."""

from remeasure.rigs.s3.upload_tools import rows

__all__ = ["rows"]
