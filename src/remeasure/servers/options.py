"""Server options: read from option files, and kept from reaching outside the server's own folder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from remeasure import text_files
from remeasure.errors import BadInput

_DEEPEST_INCLUDE = 10
_ESCAPES = {"b": "\b", "t": "\t", "n": "\n", "r": "\r", "s": " ", "\\": "\\", '"': '"', "'": "'"}

# Where the server keeps things, whom it lets in, what it runs at start, and whom it calls.
_OURS = re.compile(
    r"""
    .*(dir|_directories|_directory|_path|_file|_filename|_index_file|socket|_port|_address|_password|_pwd|_token|_secret)
    | port | user | chroot | console | daemonize | networking | grant_tables | secure_file_priv
    | defaults_.* | initialize.* | bootstrap | help | version | validate_config | print_defaults
    | log_error | log_bin_index | log_tc | log_isam | log_basename | log_syslog | log_ddl_recovery | relay_log(_index)?
    | init_(connect|slave|replica) | (super_)?read_only | offline_mode | require_secure_transport
    | (admin_|mysqlx_)?ssl_(ca|capath|cert|key|crl|crlpath) | mysqlx | keyring_.* | file_key_management.*
    | (early_)?plugin_load(_add)? | (wsrep|group_replication|ndb|report|feedback|telemetry)(_.*)?
    """,
    re.VERBOSE,
)
_HARMLESS = {"log_bin", "ft_boolean_syntax", "innodb_file_per_table", "core_file", "innodb_buffer_pool_in_core_file"}


@dataclass(frozen=True)
class Option:
    written: str  # With its `loose-` or `skip-` prefix, as the server must be given it.
    value: str | None
    group: str = "mysqld"

    @property
    def name(self) -> str:
        """The variable that it sets."""
        return re.sub(r"^(loose_)?(maximum_|skip_|enable_|disable_)?", "", self.written.replace("-", "_"))

    @property
    def argument(self) -> str:
        written = self.written.replace("_", "-")
        if self.value is None:
            return f"--{written}"
        if self.name == "log_bin":  # Its value is a path, but that it is on matters.
            return f"--{written}=binlog"
        return f"--{written}={self.value}"

    @property
    def is_ours(self) -> bool:
        """Whether remeasure alone decides it."""
        if self.name in _HARMLESS:
            return False
        # MariaDB takes any unique start of a name, and plugins bring options of their own: so look at the value too.
        is_path = re.search(r"(^|[;:=])(/|~|\.\./)|/\.\./", self.value or "") is not None
        return is_path or _OURS.fullmatch(self.name) is not None


def parse(text: str, where: str, group: str = "mysqld") -> Option:
    """`name=value`, or a bare `name`."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not re.fullmatch(r"[A-Za-z][\w.-]*", name):
        raise BadInput(f"{where}: {name!r} is not the name of an option.")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), value)
    return Option(name.lower(), value if equals else None, group)


def read_file(path: Path, depth: int = 0) -> Iterator[Option]:
    """Every option of every group, in order, with includes followed from the file's own folder."""
    if depth > _DEEPEST_INCLUDE:
        raise BadInput(f"{path}: includes nest more than {_DEEPEST_INCLUDE} deep. Does a file include itself?")
    group = None
    for number, raw in enumerate(text_files.read(path, "option file").split("\n"), start=1):
        where = f"{path}, line {number}"
        line = _without_comment(raw)
        if not line:
            continue
        if include := re.fullmatch(r"!include(dir)?\s+(.+)", line):
            target = path.parent / include[2]
            if not target.exists():
                raise BadInput(f"{where}: there is no {target} to include.")
            for file in sorted(target.glob("*.cnf")) if include[1] else [target]:
                yield from read_file(file, depth + 1)
        elif header := re.fullmatch(r"\[(.*)\]", line):
            group = header[1].strip().lower()
        elif group is None:
            raise BadInput(f"{where}: this option is in no group. Put a line [mysqld] above it.")
        else:
            yield parse(line, where, group)


def as_file(options: Iterable[Option]) -> str:
    """A file that reads the same, but for the values that never take effect, which may be secret."""
    escaped = {ord(character): f"\\{letter}" for letter, character in _ESCAPES.items()}
    lines = []
    for option in options:
        value = "/" if option.is_ours or option.name == "password" else option.value
        lines += [f"[{option.group}]", option.written + ("" if value is None else f'="{value.translate(escaped)}"')]
    return "\n".join(lines) + "\n"


def _without_comment(line: str) -> str:
    if line.lstrip().startswith(";"):
        return ""
    kept = re.match(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^#])*""", line)
    return kept[0].strip() if kept else ""
