"""The process that runs papermill for one chapter, so that its signal handling and its kernel are its own.

Its arguments are the notebook, the kernel's working folder, a folder for sockets, and the parameters as JSON.
It runs in the run's folder.
"""

import json
import os
import sys
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from remeasure import startup
from remeasure.programs import processes


def main(notebook: str, cwd: str, sockets: str, parameters: str) -> None:
    parent = os.getpid()

    class OwnKernel(AsyncKernelManager):
        """This interpreter, whatever kernels the user has installed, with no TCP port."""

        def __init__(self, **options: Any) -> None:
            super().__init__(
                transport="ipc",
                ip=f"{sockets}/kernel",
                connection_file=f"{sockets}/kernel.json",
                kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
                **options,
            )

        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            launcher = startup.python_command("ipykernel_launcher")
            return [*launcher, "-f", self.connection_file, *(extra_arguments or [])]

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(preexec_fn=lambda: processes.die_with(parent), **options)

    try:
        papermill.execute_notebook(
            notebook,
            notebook,
            json.loads(parameters),
            cwd=cwd,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            progress_bar=False,
            autosave_cell_every=0,  # Nothing is written while a cell is measuring.
        )
    except papermill.PapermillExecutionError as error:
        sys.exit(" ".join(f"{error.ename}: {error.evalue}".split()))


if __name__ == "__main__":
    main(*sys.argv[1:])
