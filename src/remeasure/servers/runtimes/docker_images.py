"""Images made on the spot from the cache's packages, so that no registry is needed."""

import io
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from docker.errors import ImageNotFound

from remeasure import progress
from remeasure.programs import cache, conda, locks
from remeasure.servers import packages
from remeasure.servers.packages import Package
from remeasure.servers.runtimes import docker_engine

_RECIPE = 1  # Raise it when `_write_root` changes.

# What mariadb-install-db calls.
_SHELL_TOOLS = "sh cat chmod chown cp dirname echo expr grep hostname id ls mkdir printf rm sed test touch tr"


def build(package: Package) -> str:
    """The tag of the image that holds this package and no more than it needs to run."""
    c_library = packages.fetch_c_library() if package.flavour == "mysql" else None
    made_from = cache.digest(_RECIPE, package.folder.name, package.sha256, c_library and c_library.parent.name)
    repository, tag = f"remeasure/{package.flavour}", f"{package.version}-{made_from}"
    name = f"{repository}:{tag}"
    if find(name) is None:
        with locks.machine_lock(), cache.lock(f"image-{tag}"), docker_engine.doing(f"build {name}"):
            if find(name) is None:
                progress.report(f"Building an image of {package.flavour}:{package.version}")
                with tempfile.TemporaryFile(dir=cache.folder()) as archive:
                    _write_root(archive, package, c_library)
                    archive.seek(0)
                    changes = [
                        f"LABEL {docker_engine.IMAGE_LABEL}={package.folder.name}",
                        f"ENV PATH={conda.PREFIX}/bin:/bin",
                    ]
                    docker_engine.client().api.import_image_from_data(archive, repository, tag, changes)
    return name


def find(name: str) -> str | None:
    """The image's id, if the engine has it."""
    with docker_engine.doing(f"look for {name}"):
        try:
            return docker_engine.client().images.get(name).id
        except ImageNotFound:
            return None


def pull(name: str, *, afresh: bool = False) -> str:
    """The id of a vendor's image, pulled if the engine lacks it or it is wanted `afresh`."""
    if not afresh and (found := find(name)):
        return found
    progress.report(f"Pulling {name}")
    with locks.machine_lock(), docker_engine.doing(f"pull {name}"):
        return str(docker_engine.client().images.pull(name).id)


def remove(package: Path) -> int:
    """Remove the images that `build` made of a package. Returns their size in bytes."""
    freed = 0
    with docker_engine.doing("remove an image"):
        for image in docker_engine.client().images.list(
            filters={"label": f"{docker_engine.IMAGE_LABEL}={package.name}"}
        ):
            ours = [tag for tag in image.tags if tag.startswith("remeasure/")]
            for tag in ours:
                docker_engine.client().images.remove(tag)
            freed += image.attrs["Size"] if ours == image.tags and ours else 0
    return freed


def _write_root(archive: IO[bytes], package: Package, c_library: Path | None) -> None:
    def for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with tarfile.open(fileobj=archive, mode="w") as root:

        def add(name: str, kind: bytes, mode: int = 0o755, target: str = "") -> None:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.linkname = kind, mode, target
            root.addfile(member, io.BytesIO())

        add("tmp", tarfile.DIRTYPE, 0o1777)
        add("opt", tarfile.DIRTYPE)
        root.add(package.folder, conda.PREFIX.lstrip("/"), filter=for_everyone)
        if c_library is not None:
            root.add(c_library, "lib64", filter=for_everyone)
        for busybox in package.folder.glob("root/**/bin/busybox"):
            add("bin", tarfile.DIRTYPE)
            for tool in _SHELL_TOOLS.split():
                add(
                    f"bin/{tool}",
                    tarfile.SYMTYPE,
                    target=f"{conda.PREFIX}/{busybox.relative_to(package.folder)}",
                )
            break
