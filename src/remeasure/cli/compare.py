"""The `remeasure compare` command."""

from collections import Counter
from typing import Any

import click

from remeasure.cli import options, upgrade_shared
from remeasure.errors import BadInput, unknown


@click.command("compare")
@click.argument("servers", metavar="SERVER SERVER...", nargs=-1)
@click.option("--sysbench", metavar="TEST", help="Time a sysbench test, such as oltp_read_only, in place of --query.")
@options.yes
@upgrade_shared.with_options
def command(servers: tuple[str, ...], sysbench: str | None, **flags: Any) -> None:
    """Time your own SQL on several servers, each against the first."""
    from remeasure.programs.sysbench import READ_TESTS, WRITE_TESTS

    if len(servers) < 2:
        raise BadInput("Name at least two servers, as in: remeasure compare mysql:8.0 mysql:8.4 --query slow.sql")
    if bool(flags["query"]) == bool(sysbench) or (sysbench and flags["setup"]):
        raise BadInput("Give --query FILE, with --setup FILE if it needs data; or else --sysbench TEST.")
    if sysbench and sysbench not in (*READ_TESTS, *WRITE_TESTS):
        raise unknown("sysbench test", sysbench, (*READ_TESTS, *WRITE_TESTS))
    numbered = _number_duplicates(servers)
    if sysbench and any(name.lower().startswith(("mysql://", "mariadb://")) for name in numbered):
        raise BadInput("--sysbench counts all of a server's statements, so it needs one to itself. Name a release.")
    upgrade_shared.run("compare", {"servers": numbered, "sysbench": sysbench}, **flags)


def _number_duplicates(servers: tuple[str, ...]) -> list[str]:
    """Add #2, #3 and so on to each server name whose label repeats an earlier one."""
    from remeasure.servers import names

    seen: Counter[str] = Counter()
    numbered = []
    for name in servers:
        label = names.parse(name).label
        seen[label] += 1
        numbered.append(name if seen[label] == 1 else f"{name}#{seen[label]}")
    return numbered
