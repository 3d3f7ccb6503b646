"""Runtimes decide where a server's process runs: in a Docker container (`container`) or as a child process (`local`).

To add a runtime:

1. Write a module in this package with two classes, which implement the protocols `base.Runtime` and `base.Process`.
   The classes need not inherit from the protocols. `local.py` is the shortest example.
2. Add the runtime's `name` to `NAMES`, and a branch to `choose` that returns it. Put the branch before the one for
   containers, which takes every name but `local`. Import the module inside the branch, so that its dependencies load
   only when it is used.
3. Add the name to the `--runtime` option in `remeasure.cli.options`, and a check to `remeasure.cli.doctor`.
4. Add the name to the `runtime` fixture in `tests/conftest.py`, so that the tests of every runtime cover it.

A runtime that only a rig uses, such as `remeasure.rigs.guest.Guest`, is not registered. It implements
`ExperimentRuntime`, and a chapter passes it to a workload as `Configured(workload, within=runtime)`.
"""

import os
from collections.abc import Sequence

from remeasure.errors import Unavailable, unknown
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import Runtime

NAMES = ("auto", "container", "local")  # The values that --runtime and REMEASURE_RUNTIME accept.


def choose(name: str | None = None, servers: Sequence[ServerName] = ()) -> Runtime:
    """Return the runtime with this name. The default is the value of REMEASURE_RUNTIME, or else `auto`.

    `auto` means `container` if a Docker engine answers, and `local` otherwise. A user's own build can run only locally,
    so if `servers` includes one, `auto` means `local` for all of them, unless another of them is an image.
    """
    name = name or os.environ.get("REMEASURE_RUNTIME") or "auto"
    if name not in NAMES:
        raise unknown("runtime", name, NAMES)
    if (
        name == "auto"
        and any(server.folder for server in servers)
        and all(server.folder or server.release or server.address for server in servers)
    ):
        name = "local"
    if name != "local":
        from remeasure.servers.runtimes.container import Container

        try:
            return Container()
        except Unavailable:
            if name == "container":
                raise
    from remeasure.servers.runtimes.local import Local

    return Local()
