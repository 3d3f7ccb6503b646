"""Choose a runtime."""

import os
from collections.abc import Sequence

from remeasure.errors import Unavailable, unknown
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import Runtime

NAMES = ("auto", "container", "local")


def choose(name: str | None = None, servers: Sequence[ServerName] = ()) -> Runtime:
    """The runtime of that name, or of REMEASURE_RUNTIME. `auto` is `container` where an engine answers.

    A build of the user's runs only locally, so `auto` runs the other `servers` there too, unless one is an image.
    """
    name = name or os.environ.get("REMEASURE_RUNTIME") or "auto"
    if name not in NAMES:
        raise unknown("runtime", name, NAMES)
    if (
        name == "auto"
        and any(one.folder for one in servers)
        and all(one.folder or one.release or one.address for one in servers)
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
