"""Keep the `compare` notebook working in books that `remeasure init` made with an earlier release."""

from remeasure.lab.lab import Lab
from remeasure.upgrade import compare, notebook
from remeasure.workloads.sysbench import Sysbench


class Contest(Lab):
    """A `Lab` that forwards to `remeasure.upgrade.compare`. New notebooks use `remeasure.upgrade.notebook`."""

    def statements(self, setup: str, query: str) -> None:
        compare.compare_statements(self._harness, setup, query)

    def sysbench(self, test: Sysbench) -> None:
        compare.compare_sysbench(self._harness, test)

    def report(self) -> None:
        notebook.show_report(self._harness.record)
