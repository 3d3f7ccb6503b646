"""The `remeasure doctor` command."""

import os
import platform
import shutil
from collections.abc import Callable
from pathlib import Path

import click

from remeasure.cli import options, terminal
from remeasure.errors import RemeasureError, Unavailable

# The main chapters' servers need about this much.
_DISK_BYTES = 12 << 30
_MEMORY_BYTES = 4 << 30


@click.command("doctor")
@options.as_json
def command(as_json: bool) -> None:
    """Say what this machine can run, and how to add what is missing. Nothing is downloaded."""
    # Each check returns a description of what it found, or raises an error that gives the remedy.
    checks: dict[str, Callable[[], str]] = {
        "local runtime": _local,
        "container runtime": _container,
        "MySQL packages": _mysql,
        "MariaDB packages": _mariadb,
        "sysbench": _sysbench,
        "S3 tools": _s3_tools,
        "fio and perf": _profilers,
        "QEMU guest": _guest,
        "disk": _disk,
        "memory": _memory,
        "CPU": _cpu,
    }
    results = []
    for name, check in checks.items():
        try:
            results.append((name, True, check()))
        except RemeasureError as error:
            results.append((name, False, str(error)))
    if as_json:
        for result in results:
            terminal.print_json(dict(zip(("check", "ok", "detail"), result, strict=True)))
    else:
        terminal.table([("ok" if ok else "no", name, detail) for name, ok, detail in results])


def _local() -> str:
    from remeasure.programs import conda

    conda.require_platform()
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split(".")[:2])) < (2, 28):
        raise Unavailable("MySQL's packages need glibc 2.28 or later. Use --runtime container.")
    return f"Linux x86-64, glibc {version}"


def _container() -> str:
    from remeasure.servers.runtimes import docker_engine

    return f"Docker engine {docker_engine.client().version()['Version']}; --runtime auto chooses it"


def _mysql() -> str:
    from remeasure.programs import conda

    conda.require_platform()
    return f"from conda-forge; {_cached('mysql')}"


def _mariadb() -> str:
    from remeasure.programs import conda, debian

    conda.require_platform()
    debian.mirror()
    return f"from this machine's Debian mirror; {_cached('mariadb')}"


def _sysbench() -> str:
    from remeasure.programs import debian

    try:
        debian.mirror()
    except Unavailable as error:
        if shutil.which("sysbench"):
            return "on the PATH"
        raise Unavailable(
            "sysbench is not on the PATH, and there is no Debian mirror to fetch it from. Install it."
        ) from error
    return "from this machine's Debian mirror"


def _s3_tools() -> str:
    from remeasure.programs import conda
    from remeasure.rigs.s3 import upload_tools

    conda.require_platform()
    rows = upload_tools.rows()
    absent = [name for name, row in rows.items() if not (row.package or shutil.which(name))]
    detail = f"from conda-forge: MinIO, {', '.join(name for name, row in rows.items() if row.package)}"
    return f"{detail}; not on the PATH, so not run: {', '.join(absent)}" if absent else detail


def _profilers() -> str:
    from remeasure.programs import conda

    conda.require_platform()
    paranoia = Path("/proc/sys/kernel/perf_event_paranoid")
    if not paranoia.exists():
        raise Unavailable("This kernel has no perf events, so the flame-graphs chapter cannot run.")
    if (level := int(paranoia.read_text())) > 2 and os.geteuid() != 0:
        raise Unavailable(f"kernel.perf_event_paranoid is {level}. The flame-graphs chapter needs 2 or less, or root.")
    return "from conda-forge"


def _guest() -> str:
    from remeasure.rigs.guest import boot_files

    boot_files.require()
    if os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "from this machine's Debian mirror; with KVM if that boots, else emulated"
    remedy = "join the kvm group" if Path("/dev/kvm").exists() else "turn on virtualisation"
    return (
        f"from this machine's Debian mirror; emulated, so its timings do not apply to real hardware. For KVM, {remedy}."
    )


def _cached(flavour: str) -> str:
    from remeasure.servers import catalogue, packages

    versions = [r.version for r in catalogue.releases() if r.flavour == flavour and packages.is_cached(r)]
    return f"cached: {', '.join(versions)}" if versions else "none is cached yet"


def _disk() -> str:
    from remeasure.programs import cache

    free = shutil.disk_usage(cache.folder()).free
    return _require_free(free, _DISK_BYTES, f"in {cache.folder()}", "Run `remeasure clean`, or set REMEASURE_CACHE.")


def _memory() -> str:
    import psutil

    return _require_free(psutil.virtual_memory().available, _MEMORY_BYTES, "of memory", "Name fewer servers.")


def _require_free(free: int, needed: int, where: str, remedy: str) -> str:
    detail = f"{free / 2**30:.1f} GB free {where}"
    if free < needed:
        raise Unavailable(f"{detail}, and the main chapters need about {needed >> 30} GB. {remedy}")
    return detail


def _cpu() -> str:
    import psutil

    busy = psutil.cpu_percent(0.5)
    detail = f"{psutil.cpu_count()} cores, {busy:.0f} % busy"
    if busy > 25:
        raise Unavailable(f"{detail}. Timings will be noisy: wait until the machine is idle.")
    return detail
