"""`remeasure compare`"""

from collections import Counter
from typing import Any

import click

from remeasure.cli import options, upgrade_shared
from remeasure.errors import BadInput, unknown


@click.command("compare")
@click.argument("servers", metavar="SERVER SERVER...", nargs=-1)
@click.option("--sysbench", metavar="TEST", help="Time a test of sysbench's, such as oltp_read_only, and no files.")
@options.yes
@upgrade_shared.shared
def command(servers: tuple[str, ...], sysbench: str | None, **shared: Any) -> None:
    """Time your own SQL on several servers, each against the first."""
    from remeasure.programs.sysbench import READ_TESTS, WRITE_TESTS

    if len(servers) < 2:
        raise BadInput("Name at least two servers, as in: remeasure compare mysql:8.0 mysql:8.4 --query slow.sql")
    if bool(shared["query"]) == bool(sysbench) or (sysbench and shared["setup"]):
        raise BadInput("Give --query FILE, with --setup FILE if it needs data; or else --sysbench TEST.")
    if sysbench and sysbench not in (*READ_TESTS, *WRITE_TESTS):
        raise unknown("sysbench test", sysbench, (*READ_TESTS, *WRITE_TESTS))
    numbered = _numbered(servers)
    if sysbench and any(name.lower().startswith(("mysql://", "mariadb://")) for name in numbered):
        raise BadInput("--sysbench counts all of a server's statements, so it needs one to itself. Name a release.")
    upgrade_shared.run("compare", {"servers": numbered, "sysbench": sysbench}, **shared)


def _numbered(typed: tuple[str, ...]) -> list[str]:
    """A name that would read like an earlier one gets #2, #3 and so on."""
    from remeasure.servers import names

    seen: Counter[str] = Counter()
    numbered = []
    for name in typed:
        label = names.parse(name).label
        seen[label] += 1
        numbered.append(name if seen[label] == 1 else f"{name}#{seen[label]}")
    return numbered
