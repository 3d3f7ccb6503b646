"""The one string that names a server: `mysql:8.4+prod.cnf+sync_binlog=0`."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from remeasure.book_paths import find_book
from remeasure.errors import BadInput
from remeasure.servers import catalogue, user_builds
from remeasure.servers.catalogue import Release
from remeasure.servers.config import option_files
from remeasure.servers.config.option_files import Option
from remeasure.servers.external import addresses
from remeasure.servers.external.addresses import Address


@dataclass(frozen=True)
class ServerName:
    label: str  # As typed, but with no folder of the user's in it.
    source: str  # What comes before the label's first setting or file.
    release: Release | None  # None for an image, a folder or a running server.
    options: tuple[Option, ...]
    read: tuple[tuple[str, tuple[Option, ...]], ...]  # Each option file's name, and what it says.
    folder: Path | None = None  # The user's own build.
    added: tuple[Option, ...] = ()  # A chapter's options, which come last.
    address: Address | None = None  # A running server's.

    @property
    def files(self) -> tuple[tuple[str, str], ...]:
        """Each option file's name, and a hash of what it says."""
        return tuple((name, hash_options(list(said))) for name, said in self.read)

    @property
    def image(self) -> str:
        return self.source.removeprefix("docker://")

    @property
    def follows_image(self) -> bool:
        """Whether it is a `latest` that the user wants from the vendor's image, and not from a package."""
        return self.source.lower().endswith(":latest") and os.environ.get("REMEASURE_LATEST") == "image"


def split(text: str) -> list[str]:
    """A list typed with commas. A comma inside a setting, as in `sql_mode=A,B`, separates nothing."""
    names: list[str] = []
    for piece in text.strip().strip(",").split(","):
        in_setting = bool(names) and "=" in names[-1].partition("+")[2].rpartition("+")[2]
        if in_setting and not re.match(r"\s*([A-Za-z]+:|\.{0,2}/|~)", piece):
            names[-1] += f",{piece}"
        else:
            names.append(piece)
    return [name.strip() for name in names if name.strip()]


def parse(text: str) -> ServerName:
    again = re.search(r"#\d+$", text.strip())  # A second server of the same kind.
    text = text.strip().removesuffix(again[0]) if again else text
    if "://" in text.strip().removeprefix("docker://"):
        suffix = again[0] if again else ""
        address = addresses.parse(text.strip(), suffix[1:])
        return ServerName(addresses.ALIAS + suffix, addresses.ALIAS, None, (), (), address=address)
    source, folder, parts = _split_source(text.split("+"))
    parts = [part.strip() for part in parts]
    release = None if folder else _find_release(source)
    if not all(parts):
        raise BadInput(f"The server {text!r} has a + with no option file or setting after it.")
    labels, found, files = [source], [], []
    for part in parts:
        read = _read_part(part, source)
        found += read
        labels.append(Path(part).name if "=" not in part and _is_elsewhere(part) else part)
        if "=" not in part:
            files.append((labels[-1], tuple(read)))
    label = "+".join(labels) + (again[0] if again else "")
    return ServerName(label, source, release, tuple(found), tuple(files), folder)


def between(old: str, new: str) -> list[str]:
    """The catalogue's releases from one to the other, each with the options that either is named with."""
    ends = [parse(old).release, parse(new).release]
    if ends[0] is None or ends[1] is None or ends[0].flavour != ends[1].flavour:
        raise BadInput("Name two of the catalogue's releases of one flavour. `remeasure server` lists them.")
    options = {typed.strip().partition("+")[2] for typed in (old, new)} - {""}
    if len(options) > 1:
        raise BadInput("Every release gets the same options. Give them after one of the two names.")
    releases = catalogue.releases()
    chosen = releases[releases.index(ends[0]) : releases.index(ends[1]) + 1]
    if len(chosen) < 2:
        raise BadInput(f"Name the older release first: {ends[0].name} is not older than {ends[1].name}.")
    return ["+".join([release.name, *options]) for release in chosen]


def options_of(parts: Sequence[str]) -> list[Option]:
    """What a chapter's own files and settings say. A file of the same name in the working folder is not meant."""
    found: list[Option] = []
    for part in parts:
        if part.endswith(".cnf") and "=" not in part:
            found += [replace(one, where=None) for one in option_files.read_file(find_book() / "env/options" / part)]
        else:
            group, _, setting = part[1:].partition("] ") if part.startswith("[") else ("mysqld", "", part)
            found.append(replace(_parse_setting(setting, "A chapter"), group=group))
    return found


def base_options() -> list[Option]:
    """What every server gets, before the options in its name."""
    return options_of(["base.cnf"])


def hash_options(found: list[Option]) -> str:
    """A hash that ignores comments, layout, and what never takes effect, such as passwords."""
    said = [(o.group, o.argument) for o in found if o.is_for_a_server and not o.is_reserved]
    return hashlib.sha256(repr(said).encode()).hexdigest()


def extended(name: ServerName, more: Sequence[Option]) -> ServerName:
    """Under the same label, with more options after its own."""
    return replace(name, added=(*name.added, *more))


def _is_elsewhere(path: str) -> bool:
    """Whether it says more about the user's folders than a record may."""
    return re.match(r"[/~]|\.\./", path) is not None


def _end_of(folder: Path) -> str:
    """Builds often differ only in the folder above. A home folder would give an account's name away."""
    kept = [part.name for part in (folder.parent, folder) if part.name and part != Path.home()]
    return "/".join(["…", *kept])


def _split_source(pieces: list[str]) -> tuple[str, Path | None, list[str]]:
    """The source as shown, its folder if it is one, and the parts after it. A folder's name may have a + in it."""
    first = pieces[0].strip()
    is_path = not first.startswith("docker://") and ("/" in first or first.startswith((".", "~")))
    if is_path or (first and ":" not in first and first.lower() not in ("mysql", "mariadb")):
        for count in range(min(len(pieces), 4), 0, -1):
            typed = "+".join(pieces[:count]).strip()
            if os.path.isdir(expanded := os.path.expanduser(typed)):  # noqa: PTH111, PTH112  (Path's own can raise.)
                folder = Path(expanded).resolve()
                user_builds.find_server(folder, typed)
                return _end_of(folder) if _is_elsewhere(typed) else typed, folder, pieces[count:]
    if is_path:
        raise BadInput(f"There is no folder {first}. Name the one that a server is installed in, above its bin.")
    return first, None, pieces[1:]


def _find_release(source: str) -> Release | None:
    if source.startswith("docker://"):
        if not re.fullmatch(r"docker://[a-z0-9][\w./:@-]*", source):
            raise BadInput(f"{source!r} does not name an image. An example is docker://mysql:8.4.")
        return None
    flavour, colon, version = source.lower().partition(":")
    if not colon:
        version = "latest" if flavour in ("mysql", "mariadb") else ""
    if not version:
        raise BadInput(
            f"There is no server {source!r}. A name is a flavour and a version: "
            f"did you mean {_guess(flavour)!r}? `remeasure server` lists them all."
        )
    return catalogue.find(flavour, version)


def _guess(text: str) -> str:
    version = ".".join(map(str, catalogue.numbers(text)))
    fitting = [r for r in catalogue.releases() if f"{r.version}.".startswith(f"{version}.")]
    if fitting:
        return f"{fitting[-1].flavour}:{version}"
    return "mariadb:latest" if "mar" in text else "mysql:latest"


def _read_part(part: str, source: str) -> list[Option]:
    return [_parse_setting(part, source)] if "=" in part else option_files.read_file(_find_file(part))


def _parse_setting(part: str, source: str) -> Option:
    option = option_files.parse(part, source)
    if option.is_reserved:
        raise BadInput(
            f"{source}: {option.name} cannot be set. Paths, ports, accounts, plugins and replication "
            "are kept as remeasure sets them, so that the server stays private."
        )
    return option


def _find_file(part: str) -> Path:
    typed = os.path.expanduser(part)  # noqa: PTH111  (Path's own raises for a name such as ~my.cnf.)
    for path in (Path(typed), find_book() / "env/options" / part):
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise BadInput(
        f"There is no option file {part!r} in {Path.cwd()} or in the book's env/options. "
        "A setting needs an equals sign, as in +sync_binlog=0."
    )
