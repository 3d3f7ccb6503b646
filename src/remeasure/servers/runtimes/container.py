"""The `container` runtime, which runs servers through testcontainers, on locally built or pulled images."""

import contextlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from remeasure.errors import Unavailable
from remeasure.programs import conda, debian
from remeasure.programs.tools import Tool
from remeasure.servers import packages, scratch
from remeasure.servers.flavours import FLAVOURS, Layout, identify
from remeasure.servers.names import ServerName
from remeasure.servers.packages import Package
from remeasure.servers.runtimes import docker_engine, docker_images
from remeasure.servers.runtimes.base import UNLIMITED, Build, Limits, ProcessPaths

_CONTAINER_PATHS = ProcessPaths("/remeasure/work", "/remeasure/sockets")


class ContainerProcess:
    """A command that runs in a Docker container of its own."""

    def __init__(self, image: str, command: Sequence[str], port: int | None = None, **options: Any) -> None:
        # Ryuk, the reaper of testcontainers, would have to be pulled from a registry. `scratch` has its own reaper.
        testcontainers_config.ryuk_disabled = True
        self._container = DockerContainer(
            image,
            entrypoint=list(command),  # Run the command directly, bypassing any entrypoint script in the image.
            labels=scratch.current().container_labels(),
            log_config=LogConfig(type="json-file"),
            healthcheck={"Test": ["NONE"]},
            **options,
        )
        self._container.image = image  # Undo any registry prefix from testcontainers, which an image id cannot have.
        if port is not None:
            self._container.ports[f"{port}/tcp"] = ("127.0.0.1", port)  # type: ignore[assignment]  # Docker takes it.
        try:
            with docker_engine.translating_errors("start a container"):
                self._container.start()
        except BaseException:
            self.remove()
            raise
        self._docker_container = self._container.get_wrapped_container()
        # If the kernel cannot enforce a limit, Docker drops the limit with only a warning.
        if "device_read_iops" in options and not self._docker_container.attrs["HostConfig"].get("BlkioDeviceReadIOps"):
            self.remove()
            raise Unavailable("This Docker engine cannot cap a disk. Use one that runs as root, on Linux.")
        if "pids_limit" in options and not self._docker_container.attrs["HostConfig"].get("PidsLimit"):
            self.remove()
            raise Unavailable("This Docker engine cannot cap threads. Use one that runs as root, on Linux.")

    @property
    def pid(self) -> int | None:
        pid = int(self._state()["Pid"])
        try:
            # Docker's process id may belong to another PID namespace or kernel, so check that it is this container's.
            return pid if str(self._docker_container.id) in Path(f"/proc/{pid}/cgroup").read_text() else None
        except OSError:
            return None

    def exit_status(self) -> int | None:
        state = self._state()
        return None if state["Running"] else int(state["ExitCode"])

    def wait(self) -> None:
        self._docker_container.wait()

    def log(self) -> str:
        try:
            return str(self._docker_container.logs().decode(errors="replace"))
        except APIError:
            return ""

    def terminate(self) -> None:
        self._docker_container.kill("SIGTERM")

    def remove(self) -> None:
        with contextlib.suppress(NotFound):
            self._container.stop()

    def _state(self) -> dict[str, Any]:
        try:
            self._docker_container.reload()
        except NotFound:
            return {"Running": False, "ExitCode": 137, "Pid": 0}
        return dict(self._docker_container.attrs["State"])


class Container:
    """The runtime that starts each process in a Docker container. It raises `Unavailable` if no engine answers."""

    name = "container"

    def __init__(self, shares_kernel: bool | None = None) -> None:
        engine_info = docker_engine.client().info()
        if shares_kernel is None:
            shares_kernel = sys.platform == "linux" and engine_info["KernelVersion"] == os.uname().release
        self.shares_kernel = shares_kernel
        # Files written in the mounted folders must belong to this user. Rootless Docker maps root to this user.
        rootless = "name=rootless" in (engine_info.get("SecurityOptions") or [])
        self._user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"

    def build(self, name: ServerName) -> Build:
        if name.folder:
            raise Unavailable(
                f"{name.source} needs this machine's libraries, so it cannot run in a container. Use --runtime local."
            )
        if name.release is None:
            return self._build_from_image(name.image)
        if name.follows_image:
            return self._build_from_image(name.source.lower(), refresh=True)
        try:
            conda.require_platform()
            if name.release.suite and not packages.is_cached(name.release):
                debian.mirror()
        except Unavailable:
            # No package can be used here, so fall back to the vendor's image, which has the same name as the release.
            return self._build_from_image(name.release.name)
        package = packages.fetch(name)
        image = docker_images.find(docker_images.build(package))
        if image is None:
            raise Unavailable(f"The Docker engine did not keep the image of {name.source}. Is its disk full?")
        layout = Layout.of(package.folder, conda.PREFIX)
        return Build(FLAVOURS[package.flavour], package.version, layout, package.folder, package.sha256, image)

    def process_paths(self, work: Path, sockets: Path) -> ProcessPaths:
        return _CONTAINER_PATHS

    def start(
        self,
        build: Build,
        command: Sequence[str],
        work: Path,
        sockets: Path,
        port: int | None,
        limits: Limits = UNLIMITED,
    ) -> ContainerProcess:
        assert build.image is not None
        mounts = [
            Mount(_CONTAINER_PATHS.work, str(work), "bind"),
            Mount(_CONTAINER_PATHS.sockets, str(sockets), "bind"),
        ]
        options: dict[str, Any] = {"user": self._user}
        if limits.tasks is not None:
            options["pids_limit"] = limits.tasks
        if limits.iops is not None:
            limit = [{"Path": str(self._disk_under(work)), "Rate": limits.iops}]
            options.update(device_read_iops=limit, device_write_iops=limit)
        if not self.shares_kernel:
            return ContainerProcess(build.image, command, port, mounts=mounts[:1], network_mode="bridge", **options)
        network = "none" if port is None else "host"
        return ContainerProcess(build.image, command, mounts=mounts, network_mode=network, **options)

    def start_tool(
        self, tool: Tool, command: Sequence[str], work: Path, environment: Mapping[str, str]
    ) -> ContainerProcess:
        if not self.shares_kernel:
            raise Unavailable(f"{tool.name} must share this machine's loopback. Use --runtime local.")
        image = docker_images.build(Package(tool.folder, tool.name.lower(), str(tool.version), str(tool.sha256)))
        return ContainerProcess(
            image,
            command,
            env={**environment, "HOME": _CONTAINER_PATHS.work},
            user=self._user,
            mounts=[Mount(_CONTAINER_PATHS.work, str(work), "bind")],
            working_dir=_CONTAINER_PATHS.work,
            network_mode="host",
        )

    def _disk_under(self, folder: Path) -> Path:
        """Return the device of the whole disk that holds a folder, because the kernel cannot throttle a partition."""
        device_id = folder.stat().st_dev
        device = Path(f"/sys/dev/block/{os.major(device_id)}:{os.minor(device_id)}")
        if not (self.shares_kernel and device.exists()):
            raise Unavailable(
                "The servers' data is not on a disk that the Docker engine can cap. "
                "On Linux, set REMEASURE_CACHE to a folder on ext4 or XFS."
            )
        device = device.resolve()
        return Path("/dev", (device.parent if (device / "partition").exists() else device).name)

    def _build_from_image(self, name: str, *, refresh: bool = False) -> Build:
        """Pull an image if necessary, and identify the server in it by running that server with `--version`."""
        image = docker_images.pull(name, refresh=refresh)
        for flavour in FLAVOURS.values():
            identity = identify(self._output_of(image, flavour.server, "--version"))
            if identity and identity[0] is flavour:
                script = re.match(r"(/.*)/\w+/", self._output_of(image, "sh", "-c", "command -v mariadb-install-db"))
                return Build(flavour, identity[1], Layout(scripts_base=script[1] if script else None), image=image)
        raise Unavailable(f"The image {name} has neither MySQL's mysqld nor MariaDB's mariadbd on its PATH.")

    def _output_of(self, image: str, *command: str) -> str:
        """Run a command in an image and return its output, or an empty string if the command cannot be started."""
        try:
            probe = ContainerProcess(image, command, user=self._user, network_mode="none")
        except Unavailable:
            return ""
        try:
            probe.wait()
            return probe.log()
        finally:
            probe.remove()
