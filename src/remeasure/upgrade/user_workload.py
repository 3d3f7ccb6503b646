"""The user's data and statements, made ready on each server, with notes on what differed between the servers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from remeasure.display import words
from remeasure.findings.record import Finding
from remeasure.servers import sql_text
from remeasure.servers.config.option_files import Option
from remeasure.servers.external.server import ExternalServer
from remeasure.servers.server import Server
from remeasure.upgrade import dumps, slow_log, statements
from remeasure.upgrade.user_query import UserQuery

_TABLES = """SELECT table_name, engine, table_collation FROM information_schema.tables WHERE table_type = 'BASE TABLE'
    AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') AND (table_schema = DATABASE() OR NOT :external)"""
# These variables identify one server or one start, so they would differ between any two.
_IDENTIFYING_VARIABLE = re.compile(
    r"version|uuid|_uid|_id$|hostname|^have_|basename|timestamp$|^proxy_|^init_|^license|_key$"
)
_MAX_SKIPPED_KINDS = 5


@dataclass(frozen=True)
class _Snapshot:
    """What one server looked like when the setup file had been loaded."""

    variables: dict[str, str]
    table_checksums: list[tuple[object, ...]]
    table_collations: dict[str, str]


class UserWorkload:
    """A setup file and a query file. Give its `prepare` to the harness, and then time its `queries`."""

    def __init__(self, setup: str, query: str, *, now: int, max_statements: int, timeout: float) -> None:
        self.selection = statements.read(Path(query), max_statements)
        self.statements = {statement.name: statement for statement in self.selection.statements}
        self._setup, self._now = Path(setup) if setup else None, now
        self._queries = {name: UserQuery.of(statement, now, timeout) for name, statement in self.statements.items()}
        self._writes: set[str] = set()
        self._rolls_back = self.selection.log is not None
        self._nontransactional_tables: set[str] = set()  # Writing to one of these has effects that no rollback undoes.
        self._snapshots: dict[str, _Snapshot] = {}
        self._servers_by_adaptation: dict[str, list[str]] = {}

    def prepare(self, server: Server) -> None:
        """Load the data, and ask the server all that is needed later, so that no question costs a further start."""
        variables = _comparable_variables(server.variables())
        if isinstance(server, ExternalServer):
            self._rolls_back = True
            self._require_inside_scratch_schema(server)
        if self._setup:
            for adaptation in dumps.load(server, self._setup, self._now):
                self._servers_by_adaptation.setdefault(adaptation, []).append(server.name)
        server.analyze()
        self._inspect_tables(server, variables)
        self._ignore_logged_schemas_if_absent(server)
        for name, query in self._queries.items():
            if name not in self._writes and query.writes_on(server):
                self._writes.add(name)

    @property
    def queries(self) -> dict[str, UserQuery]:
        """Each statement as a workload, by its name. Read it after every server has been prepared."""

        def can_roll_back(query: UserQuery) -> bool:
            return self._rolls_back and self._nontransactional_tables.isdisjoint(_identifiers(query.sql))

        return {
            name: query.as_write(roll_back=can_roll_back(query)) if name in self._writes else query
            for name, query in self._queries.items()
        }

    def add_log_details(self, finding: Finding) -> None:
        """Give a finding its statement's share of the slow log's time."""
        statement = self.statements[finding.claim]
        finding.weight = self.selection.weight(statement)
        # Drivers and monitors ask about the server all day, and those answers are bound to differ.
        if statement.logged and finding.same_result is False and sql_text.asks_about_the_server(statement.sql):
            finding.same_result = None

    def differing_variables(self, base: str, other: str) -> dict[str, tuple[str, str]]:
        """Return each variable that two servers both have but disagree on, with its two values."""
        ours, theirs = self._snapshots[base].variables, self._snapshots[other].variables
        return {name: (value, theirs[name]) for name, value in ours.items() if theirs.get(name, value) != value}

    def coverage_notes(self, findings: list[Finding]) -> Iterator[str]:
        """Yield the sentences that say how much of the user's file or log these findings cover."""
        selection, log = self.selection, self.selection.log
        tried = len(selection.statements)
        if log and log.seconds:
            timed = {finding.claim for finding in findings if finding.ratio}
            share = sum(selection.weight(self.statements[name]) or 0 for name in timed)
            more_than = "more than " if slow_log.RARE_QUERIES in log.skipped_microseconds else ""
            yield (
                f"The log has {log.entries:,} entries, which took {words.duration(log.seconds)} in all. "
                f"They have {more_than}{selection.total:,} query fingerprints, and one sample was tried from each of "
                f"the {tried:,} that took the most time. "
                f"The {len(timed):,} that were timed cover {100 * share:.1f} % of the logged time."
            )
            if skipped := log.skipped_microseconds.most_common(_MAX_SKIPPED_KINDS):
                shares = (f"{kind} ({microseconds / 1e4 / log.seconds:.1f} %)" for kind, microseconds in skipped)
                others = ", among others" if len(log.skipped_microseconds) > _MAX_SKIPPED_KINDS else ""
                yield f"These entries were not replayed: {words.listing(shares)}{others}."
        elif tried < selection.total:
            yield f"Only the first {tried:,} of the {selection.total:,} statements were tried."

    def setup_notes(self) -> Iterator[str]:
        """Yield the sentences that say how the workload was adapted, and where the servers' data differed."""
        if any(query.is_rolled_back for query in self.queries.values()):
            yield "Writes are rolled back. Their time omits the commit, and their result is the number of rows changed."
        for adaptation, servers in self._servers_by_adaptation.items():
            yield f"In the setup on {words.listing(dict.fromkeys(servers))}, {adaptation}."
        (base_name, base), *others = self._snapshots.items()
        if differing := [name for name, snapshot in others if snapshot.table_checksums != base.table_checksums]:
            yield (
                f"After the setup, the tables on {words.listing(differing)} did not hold the same rows as on "
                f"{base_name}. If the setup uses UUID() or SYSDATE(), the servers were timed on different data."
            )
        for name, snapshot in others:
            ours, theirs = base.table_collations, snapshot.table_collations
            if changed := [table for table in ours if theirs.get(table, ours[table]) != ours[table]]:
                yield (
                    f"On {name}, {words.count(len(changed), 'table')} got another collation: {changed[0]} has "
                    f"{theirs[changed[0]]}, not {ours[changed[0]]}. That can change results and times. "
                    "An upgrade in place keeps a table's collation."
                )

    def _require_inside_scratch_schema(self, server: ExternalServer) -> None:
        """Refuse a whole file of SQL if the guard refuses any of it. From a log, only that statement is skipped."""
        if self.selection.log is None:
            for statement in self.selection.statements:
                for sql in (*statement.before, statement.sql):
                    dumps.require_inside_scratch_schema(server, sql, statement.where)

    def _inspect_tables(self, server: Server, variables: dict[str, str]) -> None:
        # The schema is left out of each table's name, because an external server's scratch schema has a random one.
        checksums = [(str(name).rpartition("`.`")[2], *rest) for name, *rest in server.checksums()]
        tables = server.sql(_TABLES, external=server.is_external).to_numpy()
        collations = {name: str(collation).replace("utf8_", "utf8mb3_") for name, _, collation in tables}
        self._snapshots[server.name] = _Snapshot(variables, sorted(checksums, key=str), collations)

        nontransactional = self._nontransactional_tables
        nontransactional |= {name.lower() for name, engine, _ in tables if engine != "InnoDB"}
        triggers = server.sql("SELECT event_object_table, action_statement FROM information_schema.triggers")
        nontransactional |= {
            table.lower() for table, body in triggers.to_numpy() if nontransactional & _identifiers(body)
        }

    def _ignore_logged_schemas_if_absent(self, server: Server) -> None:
        """If the setup made none of the log's schemas, take its schema to be a copy of them under another name."""
        logged = {query.schema for query in self._queries.values()} - {*dumps.SYSTEM_SCHEMAS}
        if not server.is_external and logged.isdisjoint(server.sql("SHOW DATABASES").iloc[:, 0]):
            for name, query in self._queries.items():
                if query.schema in logged:
                    self._queries[name] = replace(query, schema=None)


def _identifiers(sql: str) -> set[str]:
    """Return every word of a statement that could be a table's name, in lower case."""
    return {sql_text.unquoted(name).lower() for name in re.findall(sql_text.IDENTIFIER, sql_text.without_literals(sql))}


def _comparable_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Leave out the user's paths, hosts and accounts, and list each flag of optimizer_switch by itself."""
    flags = (flag.partition("=") for flag in variables.get("optimizer_switch", "").split(","))
    comparable = {
        name: value
        for name, value in variables.items()
        if name != "optimizer_switch"
        and not (_IDENTIFYING_VARIABLE.search(name) or Option(name, value, where=name).is_reserved)
    }
    return {**comparable, **{f"optimizer_switch {name}": value for name, _, value in flags}}
