"""The machine's Docker engine. Its libraries are slow to import, so they load on first use."""

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from remeasure.errors import Unavailable

if TYPE_CHECKING:
    from docker import DockerClient

OWNER_LABEL = "remeasure.owner"
IMAGE_LABEL = "remeasure.package"


@functools.cache
def client() -> "DockerClient":
    from docker.errors import DockerException
    from testcontainers.core.docker_client import DockerClient

    try:
        found: DockerClient = DockerClient(timeout=300)
        found.client.ping()
    except (DockerException, OSError) as error:
        cause = "this user may not use its socket" if "Permission" in str(error) else "it is not running"
        raise Unavailable(f"No Docker engine answers: {cause}. Start one, or use --runtime local.") from error
    if found.client.api.base_url != "http+docker://localhost":
        raise Unavailable(
            "DOCKER_HOST is not a Unix socket, so the engine may not see this machine's folders. "
            "Unset it, or use --runtime local."
        )
    return found.client


@contextlib.contextmanager
def doing(task: str) -> Iterator[None]:
    """Turn the engine's refusals into our own error."""
    from docker.errors import DockerException

    try:
        yield
    except DockerException as error:
        cause = getattr(error, "explanation", None) or error
        raise Unavailable(f"The Docker engine could not {task}: {cause}") from error


def remove_containers(owner: str) -> None:
    from docker.errors import APIError

    api = client().api
    for container in api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"}):
        with contextlib.suppress(APIError):  # Someone else is removing it.
            api.remove_container(container["Id"], force=True, v=True)
