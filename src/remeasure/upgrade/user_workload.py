"""A user's data and statements, made ready on each server that is to run them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from remeasure.display import words
from remeasure.findings.record import Finding
from remeasure.servers import sql_text
from remeasure.servers.config.option_files import Option
from remeasure.servers.external.server import ExternalServer
from remeasure.servers.server import Server
from remeasure.upgrade import dumps as setups
from remeasure.upgrade import slow_log, statements
from remeasure.upgrade.statements import OwnQuery

_TABLES = """SELECT table_name, engine, table_collation FROM information_schema.tables WHERE table_type = 'BASE TABLE'
    AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') AND (table_schema = DATABASE() OR NOT :borrowed)"""
# What names one server or start, and would differ between any two.
_IDENTITY = re.compile(r"version|uuid|_uid|_id$|hostname|^have_|basename|timestamp$|^proxy_|^init_|^license|_key$")


class UserWorkload:
    def __init__(self, setup: str, query: str, now: int, most: int, limit: float) -> None:
        self.chosen = statements.read(Path(query), most)
        self._setup, self._now = Path(setup) if setup else None, now
        self._queries = {one.name: OwnQuery.of(one, now, limit) for one in self.chosen.statements}
        self._writing: set[str] = set()
        self._undoes = self.chosen.log is not None
        self._lasting: set[str] = set()  # The tables whose changes no rollback undoes.
        self._collations: dict[str, dict[str, str]] = {}
        self._contents: dict[str, object] = {}
        self._changes: dict[str, list[str]] = {}
        self._variables: dict[str, dict[str, str]] = {}

    def prepare(self, server: Server) -> None:
        """All that must be asked before the rounds, so that it costs no further start."""
        self._variables[server.name] = _comparable(server.variables())
        if isinstance(server, ExternalServer):
            self._undoes = True
            for statement in [] if self.chosen.log else self.chosen.statements:
                for sql in (*statement.before, statement.sql):
                    setups.require_inside(server, sql, statement.where)
        for change in setups.load(server, self._setup, self._now) if self._setup else []:
            self._changes.setdefault(change, []).append(server.name)
        server.analyze()
        self._survey(server)
        self._place(server)
        unknown = [name for name in self._queries if name not in self._writing]
        self._writing.update(name for name in unknown if self._queries[name].writes_on(server))

    @property
    def queries(self) -> dict[str, OwnQuery]:
        def is_undone(query: OwnQuery) -> bool:
            return self._undoes and self._lasting.isdisjoint(_names(query.sql))

        return {
            name: query.as_writing(undone=is_undone(query)) if name in self._writing else query
            for name, query in self._queries.items()
        }

    def weigh(self, finding: Finding) -> None:
        """Add what the log says of a finding's statement."""
        statement = next(one for one in self.chosen.statements if one.name == finding.claim)
        finding.weight = self.chosen.weight(statement)
        # Drivers and monitors ask such things all day, and the answers are bound to differ.
        if statement.shape and finding.same_result is False and sql_text.asks_about_the_server(statement.sql):
            finding.same_result = None

    def differences(self, base: str, other: str) -> dict[str, tuple[str, str]]:
        ours, theirs = self._variables[base], self._variables[other]
        return {name: (value, theirs[name]) for name, value in ours.items() if theirs.get(name, value) != value}

    def coverage(self, findings: list[Finding]) -> Iterator[str]:
        chosen, log = self.chosen, self.chosen.log
        if log and log.seconds:
            compared = {one.claim for one in findings if one.ratio}
            share = sum(chosen.weight(one) or 0 for one in chosen.statements if one.name in compared)
            shapes = f"{'more than ' * (slow_log.RARE in log.passed_over)}{chosen.total:,} shapes"
            yield (
                f"The log has {log.entries:,} entries, with {words.duration(log.seconds)} in all. One sample of each "
                f"of the {len(chosen.statements):,} heaviest of its {shapes} was tried. "
                f"The {len(compared):,} that were timed cover {100 * share:.1f} % of the logged time."
            )
            if skipped := log.passed_over.most_common(5):
                shares = (f"{why} ({time / 1e4 / log.seconds:.1f} %)" for why, time in skipped)
                yield f"Not replayed: {words.listing(shares)}{', among others' * (len(log.passed_over) > 5)}."
        elif len(chosen.statements) < chosen.total:
            yield f"Only the first {len(chosen.statements):,} of the {chosen.total:,} statements were tried."

    def remarks(self) -> Iterator[str]:
        if any(query.is_undone for query in self.queries.values()):
            yield "Writes are rolled back. Their time omits the commit, and their result is the number of rows changed."
        for change, servers in self._changes.items():
            yield f"In the setup on {words.listing(dict.fromkeys(servers))}, {change}."
        base, *others = self._contents
        if unlike := [name for name in others if self._contents[name] != self._contents[base]]:
            yield (
                f"After the setup, the tables on {words.listing(unlike)} did not read the same as on {base}. "
                "If it uses UUID() or SYSDATE(), the servers were timed on different rows."
            )
        for name in others:
            ours, theirs = self._collations[base], self._collations[name]
            if moved := [table for table in ours if theirs.get(table, ours[table]) != ours[table]]:
                yield (
                    f"On {name}, {words.count(len(moved), 'table')} got another collation: {moved[0]} has "
                    f"{theirs[moved[0]]}, not {ours[moved[0]]}. That can change results and times. "
                    "An upgrade in place keeps a table's collation."
                )

    def _survey(self, server: Server) -> None:
        sums = [(str(name).rpartition("`.`")[2], *rest) for name, *rest in server.checksums()]
        self._contents[server.name] = sorted(sums, key=str)
        tables = server.sql(_TABLES, borrowed=server.is_external).to_numpy()
        self._collations[server.name] = {name: str(one).replace("utf8_", "utf8mb3_") for name, _, one in tables}
        self._lasting |= {name.lower() for name, engine, _ in tables if engine != "InnoDB"}
        triggers = server.sql("SELECT event_object_table, action_statement FROM information_schema.triggers")
        self._lasting |= {table.lower() for table, body in triggers.to_numpy() if self._lasting & _names(body)}

    def _place(self, server: Server) -> None:
        """If the setup made none of the log's schemas, it is taken to be their copy under another name."""
        logged = {query.schema for query in self._queries.values()} - {*setups.SYSTEM}
        if not server.is_external and logged.isdisjoint(server.sql("SHOW DATABASES").iloc[:, 0]):
            for name, query in self._queries.items():
                self._queries[name] = replace(query, schema=None) if query.schema in logged else query


def _names(sql: str) -> set[str]:
    return {sql_text.unquoted(name).lower() for name in re.findall(sql_text.NAME, sql_text.without_literals(sql))}


def _comparable(variables: Mapping[str, str]) -> dict[str, str]:
    """With a line for each of the optimizer's flags, and none of the user's paths, hosts or accounts."""
    flags = (flag.partition("=") for flag in variables.get("optimizer_switch", "").split(","))
    found = {
        name: value
        for name, value in variables.items()
        if name != "optimizer_switch" and not (_IDENTITY.search(name) or Option(name, value, where=name).is_reserved)
    }
    return {**found, **{f"optimizer_switch {name}": value for name, _, value in flags}}
