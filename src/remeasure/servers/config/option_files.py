"""Server options: read from option files, and kept from reaching outside the server's own folder."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from remeasure import text_files
from remeasure.errors import BadInput

_DEEPEST_INCLUDE, _MOST_FILES, _MOST_OPTIONS = 10, 200, 2_000
_LONGEST_LINE = 4_095  # The server's own limit.
_SERVERS_GROUP = re.compile(r"(mysqld|mariadbd?)(-[\d.]+)?|server|client-server|galera")
_MOVED_FROM = " #@ "  # `as_file` keeps each option's first place in such a comment.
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
# These reach nowhere, so a setting may ask for one. In a file they describe a server's place in production.
_NOT_FROM_A_FILE = re.compile(
    r"""
    (rpl|replicate|replica|slave|master|source|relay_log|gtid|sync_master|sync_source|sync_relay_log)(_.*)?
    | log_(slave|replica)_updates | enforce_gtid_consistency | binlog_(do|ignore)_db | auto_increment_(increment|offset)
    | (default_)?authentication_.* | (default_)?password(_.*)? | secure_auth | old_passwords
    | (tx|transaction|innodb)_read_only | innodb_force_recovery | innodb_dedicated_server | core_file
    | (innodb_)?encrypt_.* | .*_encrypt(ion)? | log_error_services | s3_.* | utility_user.* | .*_(secret|access)_key
    """,
    re.VERBOSE,
)
_HARMLESS = {"log_bin", "ft_boolean_syntax", "innodb_file_per_table", "core_file", "innodb_buffer_pool_in_core_file"}


@dataclass(frozen=True)
class Option:
    written: str  # With its `loose-` or `skip-` prefix, as the server must be given it.
    value: str | None
    group: str = "mysqld"
    where: str | None = None  # Its file's name and its line. None for a setting.

    @property
    def is_for_a_server(self) -> bool:
        return _SERVERS_GROUP.fullmatch(self.group) is not None

    @property
    def is_loose(self) -> bool:
        return self.written.startswith(("loose-", "loose_"))

    def renamed(self, name: str) -> "Option":
        """With the same prefixes."""
        return replace(self, written=self.written[: -len(self.name)] + name)

    @property
    def name(self) -> str:
        """The variable that it sets."""
        return re.sub(r"^(loose_)?(maximum_|skip_|enable_|disable_)?", "", self.written.replace("-", "_"))

    @property
    def argument(self) -> str:
        written = self.written if "." in self.written else self.written.replace("_", "-")
        if self.value is None:
            return f"--{written}"
        if self.name == "log_bin":  # Its value is a path, but that it is on matters.
            return f"--{written}=binlog"
        return f"--{written}={self.value}"

    @property
    def is_reserved(self) -> bool:
        """Whether remeasure alone decides it."""
        if self.where and _NOT_FROM_A_FILE.fullmatch(self.name):
            return True
        if self.name in _HARMLESS:
            return False
        # MariaDB takes any unique start of a name, and plugins bring options of their own: so look at the value too.
        is_path = re.search(r"(^|[;:=])(/|~|\.\./)|/\.\./", self.value or "") is not None
        return is_path or _OURS.fullmatch(self.name) is not None


def parse(text: str, where: str, group: str = "mysqld") -> Option:
    """`name=value`, or a bare `name`."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not re.fullmatch(r"[A-Za-z][\w.-]*", name):
        start = re.sub(r"(?<=[\s:]).*", "…", name)[:60]  # What follows may be a secret.
        raise BadInput(f"{where}: {start!r} is not the name of an option. Write name=value.")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), value)
    return Option(name.lower(), value if equals else None, group)


def read_file(path: Path) -> list[Option]:
    """Every option of every group, in order, with includes followed from the file's own folder."""
    found = list(itertools.islice(_read(path, 0, itertools.count(1)), _MOST_OPTIONS + 1))
    if len(found) > _MOST_OPTIONS:
        raise BadInput(f"{path} has more than the limit of {_MOST_OPTIONS:,} options.")
    return found


def _read(path: Path, depth: int, opened: Iterator[int]) -> Iterator[Option]:
    if depth > _DEEPEST_INCLUDE:
        raise BadInput(f"{path}: includes nest more than {_DEEPEST_INCLUDE} deep. Does a file include itself?")
    if next(opened) > _MOST_FILES:
        raise BadInput(f"{path}: more than the limit of {_MOST_FILES} files are included.")
    group = None
    for number, raw in enumerate(text_files.read(path, "option file").split("\n"), start=1):
        where = f"{path}, line {number}"
        if len(raw) > _LONGEST_LINE:
            raise BadInput(f"{where} is over the limit of {_LONGEST_LINE:,} characters.")
        line, comment = _split_comment(raw)
        if not line:
            continue
        if include := re.fullmatch(r"!\s*include(dir)?\s+(.+)", line):
            for file in _included(path.parent / include[2], bool(include[1]), where):
                yield from _read(file, depth + 1, opened)
        elif header := re.match(r"\[(.*?)\]", line):
            group = header[1].strip().lower()
        elif group is None:
            raise BadInput(f"{where}: this option is in no group. Put a line [mysqld] above it.")
        else:
            try:
                option = parse(line, where, group)
            except BadInput:
                if _SERVERS_GROUP.fullmatch(group) or line.startswith(("[", "!")):
                    raise
                continue  # No server looks at another program's lines.
            moved = re.fullmatch(rf"{_MOVED_FROM.lstrip()}(.*, line \d+)", comment)
            yield replace(option, where=moved[1] if moved else f"{path.name}, line {number}")


def _included(target: Path, is_folder: bool, where: str) -> list[Path]:
    if not (target.is_dir() if is_folder else target.is_file()):
        raise BadInput(
            f"{where}: there is no {'folder' if is_folder else 'file'} {target} to include. "
            "Copy it from the server and name the copy here, or remove the line."
        )
    return sorted(file for file in target.glob("*.cnf") if file.is_file()) if is_folder else [target]


def as_file(options: Iterable[Option]) -> str:
    """A file that reads the same, but for the values that never take effect, which may be secret."""
    escaped = {ord(character): f"\\{letter}" for letter, character in _ESCAPES.items()}
    lines = []
    for option in options:
        value = "/" if option.is_reserved or not option.is_for_a_server else option.value
        lines += [f"[{option.group}]", option.written + ("" if value is None else f'="{value.translate(escaped)}"')]
        lines[-1] += f"{_MOVED_FROM}{option.where}"
    return "\n".join(lines) + "\n"


def _split_comment(line: str) -> tuple[str, str]:
    """As in the server, a quote that is never closed protects the rest of its line."""
    if line.lstrip().startswith(";"):
        return "", line
    kept = re.match(r"""(?:"(?:\\.|[^"])*+"?|'(?:\\.|[^'])*+'?|[^#])*+""", line)
    assert kept is not None
    return kept[0].strip(), line[kept.end() :]
