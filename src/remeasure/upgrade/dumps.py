"""Run a user's file of SQL that makes the data. A dump is mended where it is tied to the server that it came from."""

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
from remeasure.servers.sql_client import quoted
from remeasure.upgrade import sql_files

SAME_RANDOM_NUMBERS = "SET rand_seed1 = 1234567, rand_seed2 = 7654321"

_REACHES_OUTSIDE = re.compile(
    r"""(?:/\*M?!\d*\s*)?(?: (?:CREATE|ALTER)\s.*\b(?:(?:DATA|INDEX)\s+DIRECTORY\s*=?\s*'|DATAFILE\s+'[./])
    | START\s+(?:ALL\s+)?(?:SLAVE|REPLICA|GROUP_REPLICATION) | SET\s.*_log_file\s*= )""",
    re.I | re.S | re.X,
)
_OF_REPLICATION = re.compile(
    r"SET\s[^?]*\b(gtid_purged|gtid_slave_pos|sql_log_bin)\b|(CHANGE|START|STOP)\s+(ALL|MASTER|REPLICA|SLAVE)", re.I
)
_OF_A_DUMP = re.compile(r"^-- (MySQL|MariaDB) dump|SET @(OLD_CHARACTER_SET_CLIENT|saved_cs_client|MYSQLDUMP_)", re.M)
_OF_ROCKSDB = re.compile(r"/\*!\d+ (.*@rocksdb_|(EXECUTE|DEALLOCATE PREPARE) s \*/)")  # In all Percona's dumps.
_ACCOUNT = rf"(?:{sql_text.NAME}|'[^']*')"
_DEFINER = re.compile(rf"\bDEFINER\s*=\s*(?!CURRENT_USER){_ACCOUNT}(?:@(?:{_ACCOUNT}))?", re.I)
_HAS_A_DEFINER = re.compile(r"(CREATE|ALTER)(\s+(OR\s+REPLACE|ALGORITHM\s*=\s*\w+))*\s+DEFINER", re.I)
SYSTEM = ("mysql", "sys", "performance_schema", "information_schema")
_UNKNOWN_COLLATION, _WRONG_VALUE = 1273, 1231


def load(server: Server, setup: Path, now: int) -> list[str]:
    """With the same clock and random numbers on every server. Returns what had to be changed for this one.

    Later sessions start in the schema that it ends in.
    """
    before = [f"SET timestamp = {now}"]
    if isinstance(server, ExternalServer):
        for statement in _mended(setup, {}):
            require_inside(server, statement.text, f"{setup.name}, line {statement.line}")
    else:
        # None of these outlasts the load.
        for setting in (
            "max_allowed_packet = 1073741824",
            "log_bin_trust_function_creators = 1",
            "event_scheduler = 0",
        ):
            server.sql(f"SET GLOBAL {setting}")
        before += [SAME_RANDOM_NUMBERS, "SET sql_log_bin = 0"]
        # A dump of one schema names it only in a comment, and a log's statements may name it too.
        named = re.search(r"^-- Host: .*Database: (\S.*?)\s*$", head := sql_files.head(setup), re.M)
        if named and not re.search(r"^(-- Current Database:|CREATE DATABASE)", head, re.M):
            before += [f"CREATE DATABASE IF NOT EXISTS {quoted(named[1])}", f"USE {quoted(named[1])}"]
    changes: dict[str, None] = {}
    with server.session(before=before) as connection:
        cursor, sent = connection.connection.cursor(), 0
        for statement in _mended(setup, changes):
            _execute(cursor, statement, changes, f"{setup.name}, line {statement.line}", server)
            if (sent + len(statement.text)) >> 24 > sent >> 24:
                progress.report(f"Loading data into {server.name}: {sent >> 20:,} MB")
            sent += len(statement.text)
        cursor.execute("UNLOCK TABLES")
        cursor.execute("COMMIT")
        server.schema = connection.exec_driver_sql("SELECT DATABASE()").scalar() or server.schema
    if not server.is_external:
        _make_lasting(server, setup, changes)
    return list(changes)


def require_inside(server: ExternalServer, sql: str, where: str) -> None:
    if why := server.objection(sql):
        remedy = "Take it out, or dump one schema without --databases."
        raise BadInput(f"{where}: on {server.name}, this could reach outside the scratch schema, as {why}. {remedy}")


def require_private(sql: str, where: str) -> None:
    if _REACHES_OUTSIDE.match(sql):
        raise BadInput(f"{where}: this would reach outside the server. Take it out.")


def _mended(setup: Path, changes: dict[str, None]) -> Iterator[sql_files.Statement]:
    is_dump, in_system = _OF_A_DUMP.search(sql_files.head(setup)), False
    for statement in sql_files.statements(setup):
        text = statement.text
        start = "INSERT" if text.startswith("INSERT") else sql_text.without_literals(text[:4096])
        if is_dump and (
            named := re.fullmatch(rf"(?is)(?:USE|CREATE DATABASE\s*(?:IF NOT EXISTS)?)\s*({sql_text.NAME}).*", start)
        ):
            in_system = sql_text.unquoted(named[1]) in SYSTEM
        if in_system:
            changes["the server's own schemas, with their accounts, are skipped"] = None
        elif is_dump and _OF_REPLICATION.match(start):
            changes["its place in replication is skipped"] = None
        elif is_dump and _OF_ROCKSDB.match(text):
            continue
        else:
            if is_dump:  # Around a routine, it means the schema in use.
                text = re.sub(rf"\AALTER DATABASE (?:{sql_text.NAME}) (?=CHARACTER SET)", "ALTER DATABASE ", text)
            require_private(text, f"{setup.name}, line {statement.line}")
            if _HAS_A_DEFINER.match(start) and (definer := _DEFINER.search(text.partition("(")[0])):
                text = text.replace(definer[0], "DEFINER=CURRENT_USER", 1)
                changes["routines, views and triggers belong to the account that loads them"] = None
            yield sql_files.Statement(statement.line, text)


def _execute(cursor: Any, statement: sql_files.Statement, changes: dict[str, None], where: str, server: Server) -> None:
    text = statement.text
    while True:
        try:
            cursor.execute(text.encode(errors="surrogateescape"))
            while cursor.nextset():
                continue
            return
        except pymysql.Error as error:
            mended, change = _translate(text, error.args[0], str(error.args[-1]), cursor)
            if mended == text:
                raise BadInput(f"{where}, on {server.failure(error)}") from error
            text, changes[change] = mended, None


def _translate(text: str, code: object, message: str, cursor: Any) -> tuple[str, str]:
    """For a collation or an SQL mode that only another release has. Rows are never changed."""
    [*_, name] = ["", *re.findall(r"'(\w+)'", message)]
    if sql_text.verb(text) not in ("CREATE", "ALTER", "SET"):
        return text, ""
    if code == _WRONG_VALUE and "sql_mode" in message and name.isupper():
        return re.sub(rf"\b{name},|,?\b{name}\b", "", text), f"the SQL mode {name}, which it lacks, is left out"
    if code == _UNKNOWN_COLLATION and (kind := re.fullmatch(r"(utf8mb[34])_(?:\w+_)?(?:0900|uca1400)_(\w+)", name)):
        wanted = [f"{kind[1]}_{family}_{kind[2]}" for family in ("0900", "uca1400")]
        wanted.append(f"{kind[1].removesuffix('mb3')}_{'unicode_520_ci' if kind[2].endswith('_ci') else 'bin'}")
        for other in wanted:
            try:
                cursor.execute(f"DO _{kind[1]} '' COLLATE {other}")
            except pymysql.Error:
                continue
            return re.sub(rf"\b{name}\b", other, text), f"the collation {name}, which it lacks, becomes {other}"
    return text, ""


def _make_lasting(server: Server, setup: Path, changes: dict[str, None]) -> None:
    """The data must be the same after every start."""
    events = server.sql("SELECT event_schema, event_name FROM information_schema.events WHERE status = 'ENABLED'")
    for event in events.to_numpy():
        server.sql(f"ALTER EVENT {quoted(*event)} DISABLE")
        changes["events are disabled"] = None
    in_memory = "engine = 'MEMORY' AND table_rows > 0 AND table_schema <> 'information_schema'"
    if lost := list(server.sql(f"SELECT table_name FROM information_schema.tables WHERE {in_memory}").iloc[:, 0]):
        raise BadInput(f"{setup.name} fills the MEMORY table {lost[0]}, which a fresh start would empty. Use InnoDB.")
