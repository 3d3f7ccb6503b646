"""A slow disk: the kernel's own throttle on one container, as the Docker engine sets it."""

from remeasure.errors import Unavailable
from remeasure.servers import scratch
from remeasure.servers.runtimes.base import Limits
from remeasure.servers.server import Server


def why_uncapped(server: Server) -> str | None:
    """Why `Configured(..., iops=)` cannot be had for this server, and the remedy. None if it can."""
    command = [server.build.layout.program(server.build.flavour.server), "--version"]
    try:
        server.runtime.start(
            server.build, command, *scratch.current().new_folders(), None, Limits(iops=10_000)
        ).remove()
    except Unavailable as error:
        return str(error)
    return None
