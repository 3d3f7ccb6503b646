"""What a guest is made of, built from `env/guest/` and kept in the cache."""

import json
import lzma
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remeasure import progress
from remeasure.book_paths import find_book
from remeasure.errors import Unavailable
from remeasure.programs import cache, conda, debian, processes, tools
from remeasure.programs.tools import Tool

_BUILD = 1  # Raise it when what this module makes changes.
_INSIDE = ("agent.py", "channel.py")


@dataclass(frozen=True)
class Parts:
    machine: Path  # QEMU and mke2fs.
    system: Path  # The kernel, its modules, and the image of /usr.
    initramfs: Path
    emulated_cpu: str

    @property
    def qemu(self) -> list[str | Path]:
        share = self.machine / "root/usr/share"
        return [self.machine / "bin/qemu", "-L", share / "qemu", "-L", share / "seabios"]

    def disk_of(self, package: Path) -> Path:
        """A server's package as a disk."""
        name = f"guest-disk-{package.name}-{cache.digest(_BUILD, package.stat().st_mtime_ns)}"
        return cache.entry("packages", name, lambda draft: make_disk(self.machine, package, draft / "disk")) / "disk"


def fetch() -> Parts:
    require()
    folder = find_book() / "env/guest"
    recipe = tomllib.loads((folder / "recipe.toml").read_text(encoding="utf-8-sig"))
    machine = cache.entry(
        "packages",
        f"guest-machine-{cache.digest(_BUILD, recipe['suite'], recipe['machine'])}",
        lambda draft: _make_machine(draft, recipe),
    )
    made_from = cache.digest(_BUILD, *(recipe[key] for key in ("suite", "kernel", "modules", "system")))
    system = cache.entry("packages", f"guest-system-{made_from}", lambda draft: _make_system(draft, recipe, machine))
    files = {f"agent/remeasure/rigs/guest/{name}": Path(__file__).with_name(name).read_text() for name in _INSIDE}
    files["init"] = (folder / "init").read_text(encoding="utf-8-sig")
    name = f"guest-boot-{cache.digest(system.name, system.stat().st_mtime_ns, files)}"
    boot = cache.entry("packages", name, lambda draft: _make_initramfs(draft, system, files))
    for entry in (machine, system):
        for title, facts in json.loads((entry / "package.json").read_text()).items():
            tools.used.setdefault(title, Tool(title, entry, **facts))
    return Parts(machine, system, boot / "initramfs", recipe["emulated_cpu"])


def require() -> None:
    """Raises `Unavailable` with what to install. Downloads nothing."""
    try:
        conda.require_platform()
        debian.mirror()
    except Unavailable as error:
        raise Unavailable(
            "The guest is made of Debian's packages. On Linux x86-64, install apt, dpkg and debian-archive-keyring, "
            "and set REMEASURE_DEBIAN_MIRROR if apt knows no Debian mirror."
        ) from error


def make_disk(machine: Path, folder: Path, image: Path, spare: int = 0) -> None:
    """An image of a folder, with so many bytes free. They take no room until they are written."""
    files = list(folder.rglob("*"))
    size = round(1.2 * sum(file.lstat().st_size + 4096 for file in files)) + spare + (64 << 20)
    layout = ["-t", "ext4", "-b", "4096", "-O", "^has_journal", "-N", str(len(files) + 4096)]
    command: list[str | Path] = [machine / "bin/mke2fs", "-q", *layout, "-E", "lazy_itable_init=0", "-d", folder]
    _call([*command, image, f"{size >> 10}k"], env={"MKE2FS_CONFIG": str(machine / "root/etc/mke2fs.conf")})


def _make_machine(draft: Path, recipe: dict[str, Any]) -> None:
    root = draft / "root"
    debs = debian.unpack("QEMU", recipe["suite"], recipe["machine"], [], root)
    debian.write_wrapper(draft / "bin/qemu", root, root / "usr/bin/qemu-system-x86_64")
    debian.write_wrapper(draft / "bin/mke2fs", root, root / "usr/sbin/mke2fs")
    _describe(draft, "QEMU", debs[recipe["machine"][0]])


def _make_system(draft: Path, recipe: dict[str, Any], machine: Path) -> None:
    kernel, root = draft / "kernel", draft / "root"
    debs = debian.unpack("the guest's kernel", recipe["suite"], [recipe["kernel"]], [], kernel)
    [image] = kernel.glob("boot/vmlinuz-*")
    _describe(draft, "the guest's Linux", debs[image.name.replace("vmlinuz", "linux-image")])
    image.rename(draft / "vmlinuz")
    (draft / "modules").mkdir()
    for place, name in enumerate(recipe["modules"]):
        for module in kernel.rglob(f"{name}.ko.xz"):
            (draft / "modules" / f"{place:02}-{name}.ko").write_bytes(lzma.decompress(module.read_bytes()))
    shutil.rmtree(kernel)

    debian.unpack("the guest's system", recipe["suite"], recipe["system"], [], root)
    progress.report("Building the guest's system")
    shutil.copy(root / "usr/bin/busybox", draft)
    (root / "usr/bin/sh").symlink_to("busybox")
    # Its disk is read-only, so every boot would compile Python's library again.
    debian.write_wrapper(draft / "bin/python3", root, root / "usr/bin/python3")
    library = root.glob("usr/lib/python3.*")
    _call([draft / "bin/python3", "-S", "-m", "compileall", "-q", *library], env={"PYTHONHOME": str(root / "usr")})
    make_disk(machine, root / "usr", draft / "disk")
    for unneeded in (root, draft / "bin"):
        shutil.rmtree(unneeded)


def _make_initramfs(draft: Path, system: Path, files: dict[str, str]) -> None:
    root = draft / "root"
    shutil.copytree(system / "modules", root / "modules")
    shutil.copy(system / "busybox", root)
    for folder in ("dev", "etc", "opt/remeasure", "proc", "sys", "tmp", "usr", "work"):
        (root / folder).mkdir(parents=True)
    for merged in ("bin", "lib", "lib64"):
        (root / merged).symlink_to(f"usr/{merged}")
    for name, text in {**files, "etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "init").chmod(0o755)
    pack = "./busybox find . | ./busybox cpio -o -H newc >../initramfs"
    _call([system / "busybox", "sh", "-c", pack], cwd=root)
    shutil.rmtree(root)


def _describe(draft: Path, title: str, deb: debian.Deb) -> None:
    facts = {"version": deb.version.rpartition(":")[2], "sha256": deb.sha256}
    (draft / "package.json").write_text(json.dumps({title: facts}))


def _call(command: list[str | Path], **options: Any) -> None:
    status, output = processes.run(command, **options)
    if status != 0:
        said = output.strip().rpartition("\n")[2]
        raise Unavailable(f"The guest could not be built: {said}. Check the free disk, and env/guest/recipe.toml.")
