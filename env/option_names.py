"""Write `option-names.txt`: the options and optimizer flags that only some of the catalogue's series know."""

from pathlib import Path

from remeasure.servers import catalogue, names, runtimes
from remeasure.servers.config.help_probe import HelpProbe

HEADING = "# Written by option_names.py. A server that does not know one of these has not met a misspelling."


def main() -> None:
    releases = catalogue.releases()
    newest = {(one.flavour, catalogue.numbers(one.version)[:2]): one for one in releases}
    first_of_8 = next(one for one in releases if one.name.startswith("mysql:8."))
    runtime, known = runtimes.choose("local"), []
    for release in (first_of_8, *newest.values()):
        server = HelpProbe(release.name, runtime, runtime.build(names.parse(release.name)))
        known.append({*server.names, *(f"optimizer_switch:{flag}" for flag in server.optimizer_flags)})
    partial = set.union(*known) - set.intersection(*known)
    Path(__file__).with_name("option-names.txt").write_text("\n".join([HEADING, *sorted(partial), ""]))


if __name__ == "__main__":
    main()
