"""The servers of one run: fetched once, prepared once, and described for the record."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from remeasure.chapters.chapter import Chapter
from remeasure.display import words
from remeasure.errors import BadInput, RunFailed, Unavailable
from remeasure.findings.record import EXTERNAL_RUNTIME, ServerFacts, anonymous
from remeasure.lab import outputs
from remeasure.programs import cache
from remeasure.servers import names, runtimes
from remeasure.servers import server as servers
from remeasure.servers.config import compatibility
from remeasure.servers.external import server as external
from remeasure.servers.instance import Kit
from remeasure.servers.names import ServerName
from remeasure.servers.runtimes.base import Build, Runtime
from remeasure.servers.server import Server

Prepare = Callable[[Server], object] | None

# For each server, before its data: a prepared copy and a running one, and the server's own memory.
_DISK, _MEMORY = 600 << 20, 400 << 20


class ServerPool:
    def __init__(self, logs: Path, named: Sequence[str], chapter: Chapter) -> None:
        self.runtime = runtimes.choose("local" if chapter.local_only else None, [names.parse(typed) for typed in named])
        self._chapter = chapter
        self.facts: dict[str, ServerFacts] = {}
        self.releases: dict[str, tuple[str, str]] = {}  # Each label's flavour and version, as far as known.
        self._logs = logs
        self._borrowed: list[Server] = []
        self._settings: dict[str, dict[str, list[str]]] = {}
        self._names: dict[str, ServerName] = {}
        self._builds: dict[tuple[str, Path | None], tuple[Runtime, Build]] = {}
        self._servers: dict[tuple[str, Prepare, tuple[str, ...], Kit | None], Server] = {}

    def fetch(self, typed: str) -> str:
        """Get a server's binaries, or note why they cannot be had. Returns its label."""
        if typed in self._names:
            return typed
        name = names.parse(typed)
        if name.label not in self._names:
            self.facts[name.label], self._names[name.label] = self._describe(name), name
            outputs.show_notice(words.adaptations(self.facts[name.label]))
        elif name != self._names[name.label]:
            raise BadInput(f"Two different servers would both be shown as {name.label}. Add #2 to one's name.")
        return name.label

    def _describe(self, name: ServerName) -> ServerFacts:
        facts = ServerFacts(
            name=name.label, runtime=EXTERNAL_RUNTIME if name.address else self.runtime.name, files=dict(name.files)
        )
        try:
            runtime, build = self._build(name)
            fit = compatibility.adapt_options(name, runtime, build)
        except Unavailable as error:
            facts.not_run = anonymous(str(error))
            self.releases[name.label] = (name.release.flavour, name.release.version) if name.release else ("", "")
        else:
            facts.runtime, facts.package, facts.image = (
                EXTERNAL_RUNTIME if name.address else runtime.name,
                build.sha256,
                build.image,
            )
            facts.refused, facts.changed, facts.left_out = fit.refused, fit.changed, fit.left_out
            facts.own_build = name.folder is not None
            self.releases[name.label] = (build.flavour.name, build.version)
        return facts

    def _build(self, name: ServerName) -> tuple[Runtime, Build]:
        if name.address:
            if not self._chapter.on_running_servers:
                raise Unavailable(external.NEEDS_RESTART)
            return self.runtime, external.examine(name.address)
        if self._chapter.local_only and not (name.release or name.folder):
            raise Unavailable("This chapter runs its servers as plain processes. Name a release, or a build's folder.")
        key = (name.source, name.folder)
        if key not in self._builds:
            runtime = runtimes.choose("local") if name.folder else self.runtime
            self._builds[key] = runtime, runtime.build(name)
        return self._builds[key]

    def described(self) -> list[ServerFacts]:
        for server in self._servers.values():
            server.note_set(self._chapter.varies)
            facts = self.facts[server.name]
            facts.overridden = sorted({*facts.overridden, *server.overridden})
        return list(self.facts.values())

    def _read_back(self, server: Server) -> None:
        """A chapter may ask for one server again with other options, and the record then has every value."""
        facts, seen = self.facts[server.name], self._settings.setdefault(server.name, {})
        for name, value in server.settings_in_force().items():
            seen.setdefault(name, []).append(value)
        facts.version = server.value("SELECT VERSION()")
        facts.settings = {name: ", then ".join(dict.fromkeys(values)) for name, values in seen.items()}

    def prepare(self, labels: Sequence[str], prepare: Prepare, options: tuple[str, ...], kit: Kit | None) -> None:
        """Make each server's data, and read its settings back. Notes why, if one cannot serve this chapter."""

        def describe_and_prepare(server: Server) -> None:
            self._read_back(server)
            if prepare is not None:
                prepare(server)

        missing = [label for label in dict.fromkeys(labels) if (label, prepare, options, kit) not in self._servers]
        named = [names.extended(self._names[label], names.options_of(options)) for label in missing]
        made = []
        for name in named:
            if name.address and (options or kit):
                self.facts[name.label].not_run = external.NEEDS_RESTART
            else:
                kind = external.ExternalServer if name.address else Server
                made.append(kind(name, *self._build(name), describe_and_prepare, self._logs))
                made[-1].kit = kit
        self._borrowed += [server for server in made if server.is_external]
        refused = servers.prepare(made)
        for server in made:
            if server in refused:
                self.facts[server.name].not_run = anonymous(str(refused[server]))
            else:
                self._servers[server.name, prepare, options, kit] = server

    def server(self, label: str, prepare: Prepare, options: tuple[str, ...], kit: Kit | None) -> Server:
        return self._servers[label, prepare, options, kit]

    def stop(self) -> None:
        servers.stop(self._servers.values())

    def give_back(self) -> None:
        """Drop the scratch schemas on the user's servers. Each is made again when it is next used."""
        for server in self._borrowed:
            server.discard()

    def discard(self) -> None:
        self.stop()
        for server in self._servers.values():
            server.discard()

    def require_room(self, disk: float = 0, memory: float = 0) -> None:
        """For the servers themselves, and for this many bytes more."""
        count = len(self.facts)
        less = "ask for less data" if disk or memory else "name fewer servers"
        for what, free, needed, remedy in (
            (
                "disk",
                shutil.disk_usage(cache.folder()).free,
                disk + count * _DISK,
                "Run `remeasure clean`, set REMEASURE_CACHE",
            ),
            ("memory", psutil.virtual_memory().available, memory + count * _MEMORY, "Close other programs"),
        ):
            if free < needed:
                raise RunFailed(
                    f"This run needs {words.size(needed)} of {what}, and {words.size(free)} is free. "
                    f"{remedy}, or {less}."
                )
