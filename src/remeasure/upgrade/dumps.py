"""Load the file given as `--setup`. Where a dump is tied to the server that it came from, it is adapted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pymysql

from remeasure import progress
from remeasure.errors import BadInput
from remeasure.servers import sql_text
from remeasure.servers.external.server import ExternalServer
from remeasure.servers.server import Server
from remeasure.servers.sql_client import UNKNOWN_COLLATION, quoted
from remeasure.upgrade import sql_files
from remeasure.upgrade.sql_files import Statement

SEED_RAND = "SET rand_seed1 = 1234567, rand_seed2 = 7654321"
SYSTEM_SCHEMAS = ("mysql", "sys", "performance_schema", "information_schema")

_WRONG_VALUE_FOR_VARIABLE = 1231
# These last only until the server restarts, which it does after the load.
_GLOBALS_FOR_LOADING = ("max_allowed_packet = 1073741824", "log_bin_trust_function_creators = 1", "event_scheduler = 0")

_REACHES_OUTSIDE_SERVER = re.compile(
    r"""(?:/\*M?!\d*\s*)?(?: (?:CREATE|ALTER)\s.*\b(?:(?:DATA|INDEX)\s+DIRECTORY\s*=?\s*'|DATAFILE\s+'[./])
    | START\s+(?:ALL\s+)?(?:SLAVE|REPLICA|GROUP_REPLICATION) | SET\s.*_log_file\s*= )""",
    re.I | re.S | re.X,
)
_REPLICATION_STATEMENT = re.compile(
    r"SET\s[^?]*\b(gtid_purged|gtid_slave_pos|sql_log_bin)\b|(CHANGE|START|STOP)\s+(ALL|MASTER|REPLICA|SLAVE)", re.I
)
_DUMP_HEADER = re.compile(r"^-- (MySQL|MariaDB) dump|SET @(OLD_CHARACTER_SET_CLIENT|saved_cs_client|MYSQLDUMP_)", re.M)
# Percona's mysqldump writes these into every dump.
_ROCKSDB_PROBE = re.compile(r"/\*!\d+ (.*@rocksdb_|(EXECUTE|DEALLOCATE PREPARE) s \*/)")
_SCHEMA_SWITCH = re.compile(rf"(?is)(?:USE|CREATE DATABASE\s*(?:IF NOT EXISTS)?)\s*({sql_text.IDENTIFIER}).*")
_ACCOUNT = rf"(?:{sql_text.IDENTIFIER}|'[^']*')"
_DEFINER = re.compile(rf"\bDEFINER\s*=\s*(?!CURRENT_USER){_ACCOUNT}(?:@(?:{_ACCOUNT}))?", re.I)
_HAS_DEFINER = re.compile(r"(CREATE|ALTER)(\s+(OR\s+REPLACE|ALGORITHM\s*=\s*\w+))*\s+DEFINER", re.I)

Adaptations = dict[str, None]  # An ordered set of phrases, each of which tells the user of one change to their file.


def load(server: Server, setup: Path, now: int) -> list[str]:
    """Run a setup file, with the same clock and random numbers on every server. Return what had to be adapted.

    The schema in which the file ends becomes the default schema of later sessions.
    """
    before = [f"SET timestamp = {now}"]
    if isinstance(server, ExternalServer):
        for statement in _portable_statements(setup, {}):
            require_inside_scratch_schema(server, statement.text, f"{setup.name}, line {statement.line}")
    else:
        for setting in _GLOBALS_FOR_LOADING:
            server.sql(f"SET GLOBAL {setting}")
        before += [SEED_RAND, "SET sql_log_bin = 0", *_use_dumped_schema(setup)]
    adaptations: Adaptations = {}
    with server.session(before=before) as connection:
        cursor, sent = connection.connection.cursor(), 0
        for statement in _portable_statements(setup, adaptations):
            _execute(cursor, statement.text, adaptations, f"{setup.name}, line {statement.line}", server)
            if (sent + len(statement.text)) >> 24 > sent >> 24:  # Report after every 16 MB.
                progress.report(f"Loading data into {server.name}: {sent >> 20:,} MB")
            sent += len(statement.text)
        cursor.execute("UNLOCK TABLES")
        cursor.execute("COMMIT")
        server.schema = connection.exec_driver_sql("SELECT DATABASE()").scalar() or server.schema
    if not server.is_external:
        _keep_data_stable(server, setup, adaptations)
    return list(adaptations)


def require_inside_scratch_schema(server: ExternalServer, sql: str, where: str) -> None:
    """Refuse a statement that could touch more of an external server than its scratch schema."""
    if reason := server.refusal_reason(sql):
        raise BadInput(
            f"{where}: on {server.name}, this statement could reach outside the scratch schema, as {reason}. "
            "Take it out, or dump one schema without --databases."
        )


def require_inside_server(sql: str, where: str) -> None:
    """Refuse a statement that would make a throwaway server write to other folders, or replicate from another host."""
    if _REACHES_OUTSIDE_SERVER.match(sql):
        raise BadInput(f"{where}: this statement would reach outside the server's own folder. Take it out.")


def _use_dumped_schema(setup: Path) -> list[str]:
    """A dump of one schema names it only in a comment. Create it all the same, since a log's statements may name it."""
    head = sql_files.head(setup)
    named = re.search(r"^-- Host: .*Database: (\S.*?)\s*$", head, re.M)
    if named and not re.search(r"^(-- Current Database:|CREATE DATABASE)", head, re.M):
        return [f"CREATE DATABASE IF NOT EXISTS {quoted(named[1])}", f"USE {quoted(named[1])}"]
    return []


def _portable_statements(setup: Path, adaptations: Adaptations) -> Iterator[Statement]:
    """Yield a file's statements, without the accounts, definers and replication state of the server it came from."""
    is_dump, in_system_schema = _DUMP_HEADER.search(sql_files.head(setup)), False
    for statement in sql_files.statements(setup):
        text = statement.text
        start = "INSERT" if text.startswith("INSERT") else sql_text.without_literals(text[:4096])
        if is_dump and (named := _SCHEMA_SWITCH.fullmatch(start)):
            in_system_schema = sql_text.unquoted(named[1]) in SYSTEM_SCHEMAS
        if in_system_schema:
            adaptations["the server's own schemas, with their accounts, are skipped"] = None
        elif is_dump and _REPLICATION_STATEMENT.match(start):
            adaptations["the dump's replication position is skipped"] = None
        elif not (is_dump and _ROCKSDB_PROBE.match(text)):
            if is_dump:  # mysqldump puts this around a routine, where it always means the schema in use.
                text = re.sub(rf"\AALTER DATABASE (?:{sql_text.IDENTIFIER}) (?=CHARACTER SET)", "ALTER DATABASE ", text)
            require_inside_server(text, f"{setup.name}, line {statement.line}")
            if _HAS_DEFINER.match(start) and (definer := _DEFINER.search(text.partition("(")[0])):
                text = text.replace(definer[0], "DEFINER=CURRENT_USER", 1)
                adaptations["routines, views and triggers belong to the account that loads them"] = None
            yield Statement(statement.line, text)


def _execute(cursor: Any, text: str, adaptations: Adaptations, where: str, server: Server) -> None:
    """Run a statement. If it fails on something that only another release has, translate it and try again."""
    while True:
        try:
            cursor.execute(text.encode(errors="surrogateescape"))
            while cursor.nextset():
                continue
            return
        except pymysql.Error as error:
            translated, adaptation = _translate(text, error, cursor)
            if translated == text:
                raise BadInput(f"{where}, on {server.failure(error)}") from error
            text, adaptations[adaptation] = translated, None


def _translate(text: str, error: pymysql.Error, cursor: Any) -> tuple[str, str]:
    """Replace a collation or remove an SQL mode that the server lacks. Return the new statement, and what changed.

    A statement that writes rows is never changed.
    """
    if sql_text.verb(text) not in ("CREATE", "ALTER", "SET"):
        return text, ""
    # The server names the variable and the value that it refused only in its message, in quotes.
    code, names = error.args[0], re.findall(r"'(\w+)'", str(error.args[-1])) or [""]
    refused = names[-1]
    if code == _WRONG_VALUE_FOR_VARIABLE and names[0] == "sql_mode" and refused.isupper():
        without_mode = re.sub(rf"\b{refused},|,?\b{refused}\b", "", text)
        return without_mode, f"the SQL mode {refused}, which that release lacks, is left out"
    if code == UNKNOWN_COLLATION and (replacement := _nearest_collation(refused, cursor)):
        with_replacement = re.sub(rf"\b{refused}\b", replacement, text)
        return with_replacement, f"the collation {refused}, which that release lacks, becomes {replacement}"
    return text, ""


def _nearest_collation(name: str, cursor: Any) -> str | None:
    """For one of MySQL's 0900 or MariaDB's uca1400 collations, return the closest one that this server has."""
    parts = re.fullmatch(r"(utf8mb[34])_(?:\w+_)?(?:0900|uca1400)_(\w+)", name)
    if parts is None:
        return None
    charset, sensitivity = parts.groups()
    older = f"{charset.removesuffix('mb3')}_{'unicode_520_ci' if sensitivity.endswith('_ci') else 'bin'}"
    for candidate in (f"{charset}_0900_{sensitivity}", f"{charset}_uca1400_{sensitivity}", older):
        try:
            cursor.execute(f"DO _{charset} '' COLLATE {candidate}")
        except pymysql.Error:
            continue
        return candidate
    return None


def _keep_data_stable(server: Server, setup: Path, adaptations: Adaptations) -> None:
    """The data must be the same after every start. So disable events, and refuse rows in MEMORY tables."""
    events = server.sql("SELECT event_schema, event_name FROM information_schema.events WHERE status = 'ENABLED'")
    for event in events.to_numpy():
        server.sql(f"ALTER EVENT {quoted(*event)} DISABLE")
        adaptations["events are disabled"] = None
    in_memory = "engine = 'MEMORY' AND table_rows > 0 AND table_schema <> 'information_schema'"
    if tables := list(server.sql(f"SELECT table_name FROM information_schema.tables WHERE {in_memory}").iloc[:, 0]):
        raise BadInput(f"{setup.name} fills the MEMORY table {tables[0]}, which a fresh start would empty. Use InnoDB.")
