"""Which options a build knows, and which values it takes. The server itself is asked."""

import bisect
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from remeasure.errors import Unavailable
from remeasure.programs import locks
from remeasure.servers.config.option_files import Option
from remeasure.servers.instance import Instance, cause
from remeasure.servers.runtimes.base import Build, Runtime


@dataclass
class HelpProbe:
    title: str
    runtime: Runtime
    build: Build

    @functools.cached_property
    def names(self) -> set[str]:
        listed = re.findall(r"^  (?:-\S, )?--(\w[\w-]*)", self._help, re.M)
        return {name for one in listed for name in (one.replace("-", "_"), Option(one, None).name)}

    @property
    def optimizer_flags(self) -> list[str]:
        return re.findall(r"(\w+)=o(?:n|ff)", "".join(re.findall(r"^optimizer-switch .*", self._help, re.M)))

    def spelt_out(self, option: Option) -> Option:
        """With its whole name, if the server would take it for the start of one."""
        if self.build.flavour.is_forgiving and option.name not in self.names:
            whole = sorted((name for name in self.names if name.startswith(option.name)), key=len)
            if whole and all(name.startswith(whole[0]) for name in whole):
                return option.renamed(whole[0])
        return option

    def unlisted(self, options: Sequence[Option]) -> set[str]:
        """Their names. `hot.key_buffer_size` is `key_buffer_size`, for a cache of the user's naming."""
        return {one.name for one in options if re.sub(r"^\w+\.(?=key_)", "", one.name) not in self.names}

    def retired(self, unlisted: set[str]) -> set[str]:
        """Those that it accepts all the same."""
        # It is never asked about the start of a listed name, which could take effect.
        asked = {name for name in unlisted if not any(known.startswith(name) for known in self.names)}
        if not (asked and self.build.flavour.is_forgiving):
            return set()
        status, said = self._ask([f"--loose-{name}=0" for name in sorted(asked)])
        return set() if status else asked - set(re.findall(r"unknown variable 'loose-([\w.]+)=0'", said))

    def objection(self, options: Sequence[Option]) -> str | None:
        """Why the server would not start with these, in its own words."""
        status, said = self._ask([option.argument for option in options])
        if status == 0 and "Error while setting value" not in said:
            return None
        return re.sub(r"^(\[[\w-]+\] )*(\S*(mysqld|mariadbd): )?", "", cause(said)).rstrip(".")

    def first_refused(self, options: Sequence[Option], after: Sequence[Option] = ()) -> int | None:
        """The place of the first that the server objects to."""
        if not (options and self.objection([*after, *options])):
            return None
        last = len(options) - 1
        return bisect.bisect_left(range(last), True, key=lambda n: bool(self.objection([*after, *options[: n + 1]])))

    @functools.cached_property
    def _help(self) -> str:
        _, said = self._ask([])
        if "--datadir" not in said:
            raise Unavailable(f"{self.title} would not list its options: {cause(said)}")
        return said

    def _ask(self, arguments: Sequence[str]) -> tuple[int | None, str]:
        with locks.machine_lock():
            asked = Instance(self.title, self.runtime, self.build, None)
            try:
                return asked.describe(arguments)
            finally:
                asked.remove()
