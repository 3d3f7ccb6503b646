"""Choose the statements to try from the file given as `--query`, which holds SQL or is a slow log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from remeasure.errors import BadInput
from remeasure.upgrade import dumps, slow_log, sql_files

_DEFAULT_CLASSES_FROM_LOG = 200
_AFFECTS_LATER_STATEMENTS = re.compile(
    r"""(?:/\*M?!\d*\s*)?(?: BEGIN\b | START\s+TRANSACTION | COMMIT | ROLLBACK
    | SET\s(?:.*,)?\s*(?:@@|SESSION\s+|@@SESSION\.)?(?:GLOBAL|PERSIST|autocommit|NAMES\s+(?!'?utf8)) )""",
    re.I | re.S | re.X,
)


@dataclass(frozen=True)
class UserStatement:
    """One of the user's statements."""

    name: str  # "query-1", "query-2" and so on. It is the `claim` of the statement's findings.
    where: str  # The name of its file, and its line.
    sql: str
    before: tuple[str, ...] = ()  # The USE and SET statements above it in its file.
    logged: slow_log.QueryClass | None = field(default=None, compare=False)  # What it stands for in a slow log.


@dataclass(frozen=True)
class Selection:
    """The statements that will be tried, and how much of the user's file they cover."""

    statements: list[UserStatement]
    total: int  # The number of statements in the file, or of query classes in the log.
    log: slow_log.SlowLog | None = None

    def weight(self, statement: UserStatement) -> float | None:
        """Return the share of the log's time that the statement's query class took, or None if there is no log."""
        if statement.logged and self.log and self.log.seconds:
            return statement.logged.seconds / self.log.seconds
        return None


def read(file: Path, limit: int = 0) -> Selection:
    """Choose a file's first `limit` statements, or a sample from each of a log's `limit` heaviest query classes.

    A limit of 0 means all the statements of a file, and 200 from a log.
    """
    if slow_log.is_slow_log(file):
        log = slow_log.read(file)
        statements = [
            UserStatement(
                f"query-{number}", f"{file.name}, line {logged.sample.line}", logged.sample.sql, logged=logged
            )
            for number, logged in enumerate(log.classes[: limit or _DEFAULT_CLASSES_FROM_LOG], start=1)
        ]
        selection = Selection(statements, len(log.classes), replace(log, classes=[]))
    else:
        statements = list(_read_sql_file(file))
        selection = Selection(statements[: limit or None], len(statements))
    if not statements:
        raise BadInput(f"{file.name} has no statement to time.")
    return selection


def _read_sql_file(file: Path) -> Iterator[UserStatement]:
    """Yield the statements to time. USE and SET are not timed, but run before each statement below them."""
    before, number = list[str](), 0
    for statement in sql_files.statements(file):
        where = f"{file.name}, line {statement.line}"
        dumps.require_inside_server(statement.text, where)
        if re.search(r"[\0\udc80-\udcff]", statement.text):
            raise BadInput(f"{where}: this statement is not UTF-8 text. Save the file as UTF-8.")
        if _AFFECTS_LATER_STATEMENTS.match(statement.text):
            raise BadInput(
                f"{where}: each statement is timed alone, in autocommit mode and UTF-8, so this one cannot be used. "
                "Leave it out, and put global settings in the server's name."
            )
        if re.match(r"(/\*!\d*\s*)?(USE|SET)\b(?!\s+STATEMENT\b)", statement.text, re.I):
            before.append(statement.text)
        else:
            number += 1
            yield UserStatement(f"query-{number}", where, statement.text, tuple(before))
