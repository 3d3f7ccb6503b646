"""Real Galera nodes of MariaDB's, as plain processes on loopback."""

import os
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from remeasure import progress
from remeasure.errors import RunFailed, Unavailable
from remeasure.programs import cache, debian, locks
from remeasure.servers import catalogue, instance, scratch
from remeasure.servers.instance import Instance
from remeasure.servers.runtimes.base import Build, await_exit
from remeasure.servers.server import Server

_PATIENCE = 60
_OPTIONS = ["binlog_format=ROW", "innodb_autoinc_lock_mode=2", "server_id=1"]

# The server calls such a script even when the joiner only lacks recent writes, which Galera sends by itself.
# This one passes the donor's word of that on, and refuses a full transfer.
_TRANSFER = """#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in --role) role=$2 ;; --address) at=$2 ;; --gtid) gtid=$2 ;; --bypass) bypass=1 ;; esac
  shift
done
word={folder}/$(echo "$at" | tr -cd 0-9)
if [ "$role" = donor ]; then
  cat >/dev/null  # A server that writes credentials here fails the transfer if the script has already ended.
  [ "$bypass" ] || exit 1
  echo "$gtid 0" >"$word.new" && mv "$word.new" "$word" && echo continue && echo "done $gtid"
else
  echo "ready $at"
  for _ in $(seq 600); do [ -e "$word" ] && break; sleep 0.1; done
  cat "$word" && rm "$word"
fi
"""


@dataclass(frozen=True)
class _Membership:
    scripts: Path
    arguments: tuple[str, ...]
    needs_port = False

    def outfit(self, command: list[str], build: Build, work: Path, seen_as: str) -> list[str]:
        return ["env", f"PATH={self.scripts}:{os.defpath}", *command, *self.arguments]


class Cluster:
    """Every node starts from a copy of the founder's data, so none needs a full state transfer."""

    def __init__(self, server: Server, size: int) -> None:
        self.name, self._library = server.name, _library(server)
        self._title, self._password = f"remeasure-{secrets.token_hex(4)}", secrets.token_hex(12)
        self._scripts = scratch.current().new_folders()[1]
        (self._scripts / "wsrep_sst_recent").write_text(_TRANSFER.format(folder=self._scripts))
        (self._scripts / "wsrep_sst_recent").chmod(0o700)
        ports = set[int]()
        while len(ports) < 2 * size:
            ports.add(instance.free_port())
        self._ports = [(ports.pop(), ports.pop()) for _ in range(size)]
        self.nodes = [server.with_options(_OPTIONS).fellow(number) for number in range(size)]
        """Each is a `Server`, and ends with the one that it was made from."""
        self.form()

    def wait_until_whole(self) -> Self:
        """Until every node is synced, in a primary component with all the others."""

        def is_fit(node: Server) -> bool:
            if node.error("DO 1"):
                return False
            with node.login() as session:
                status = session.status("wsrep_cluster_size", "wsrep_cluster_status", "wsrep_local_state_comment")
            return list(status.values()) == [str(len(self.nodes)), "Primary", "Synced"]

        if not soon(lambda: all(map(is_fit, self.nodes)), _PATIENCE):
            raise RunFailed(f"The nodes of {self.name} did not form a cluster. See their log.")
        return self

    def shut_down(self, node: Server) -> None:
        """Have one node leave in good order."""
        node.running().shut_down()

    def stop(self) -> None:
        """End every node."""
        for node in self.nodes:
            node.stop()

    def cut_power(self) -> None:
        """Kill every node at once. What they had handed to the kernel survives, as it would not in a real cut."""
        processes = [node.running().process for node in self.nodes]
        for node in self.nodes:
            node.running().freeze()  # Or the last would see the first go.
        for process in filter(None, processes):
            process.remove()

    def power_on(self) -> bool:
        """Start every node as its service would, with none told to bootstrap. Returns whether they form a cluster."""
        places = [self._recover(number) for number in range(len(self.nodes))]
        for number, place in enumerate(places):
            self._launch(number, f"--wsrep-start-position={place}")
        try:
            self._await_all()
        except RunFailed as error:
            processes = filter(None, (node.running().process for node in self.nodes))
            if any("Will never receive state" in process.log() for process in processes):
                raise RunFailed(
                    f"A state transfer between nodes of {self.name} failed, which says nothing of their recovery: "
                    "this cluster can pass on recent writes only. See their log."
                ) from error
            return False
        return True

    def form(self) -> None:
        """Found it afresh, from the prepared data."""
        self.stop()
        try:
            with locks.machine_lock():
                progress.report(f"Founding a cluster of {self.name}")
                founder = self._launch(0, "--wsrep-new-cluster")
                founder.wait_until_ready(_PATIENCE, may_refuse=True)
                with founder.connect(database=None) as connection:  # Unprepared data has no schema.
                    connection.query("SET wsrep_on = OFF")  # Or on 10.5 its copies would number their writes otherwise.
                    connection.query(f"CREATE DATABASE IF NOT EXISTS {instance.SCHEMA}")
                founder.shut_down()
                for number in range(1, len(self.nodes)):
                    self._launch(number, data=founder.data)
                self._launch(0, "--wsrep-new-cluster")
                self._await_all()
        except BaseException:
            self.stop()  # This saves their logs.
            raise

    def _await_all(self) -> None:
        for node in self.nodes:
            node.running().wait_until_ready(_PATIENCE, may_refuse=True)
        self.wait_until_whole()

    def _recover(self, number: int) -> str:
        process = self._launch(number, "--wsrep-recover").process
        assert process is not None
        await_exit(process, _PATIENCE)
        if found := re.search(r"Recovered position:? (\S+)", process.log()):
            return found[1]
        raise RunFailed(f"A node of {self.name} did not recover: {instance.cause(process.log())}")

    def _launch(self, number: int, *more: str, data: Path | None = None) -> Instance:
        talk, transfer = (f"127.0.0.1:{port}" for port in self._ports[number])
        provider = f"gmcast.listen_addr=tcp://{talk};ist.recv_addr={transfer};ist.recv_bind={transfer};gcache.size=16M"
        settings = {
            "on": "ON",
            "provider": self._library,
            "provider-options": provider,
            "cluster-name": self._title,
            "cluster-address": "gcomm://" + ",".join(f"127.0.0.1:{port}" for port, _ in self._ports),
            "node-name": f"node-{number + 1}",
            "node-address": talk,
            "node-incoming-address": "127.0.0.1",
            "sst-method": "recent",
            "sst-receive-address": transfer,
        }
        more += ("--loose-plugin-wsrep-provider=OFF",)  # With it, wsrep_provider_options cannot be set.
        node = self.nodes[number]
        node.kit = _Membership(self._scripts, (*(f"--wsrep-{name}={value}" for name, value in settings.items()), *more))
        return node.relaunch(self._password, data)


def soon(condition: Callable[[], object], seconds: float = 10) -> bool:
    """Whether something comes true within so long."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def require_galera(server: Server) -> None:
    """Raise `Unavailable` for a server that has no Galera. It can be a `prepare`."""
    _library(server)


def _library(server: Server) -> str:
    """From the server's own Debian suite, whose libraries it runs with."""
    ours = [one for one in catalogue.releases() if one.suite and server.version.startswith(f"{one.version}.")]
    if server.flavour != "mariadb" or not ours:
        raise Unavailable(f"{server.name} has no Galera package. Name one of the catalogue's MariaDB series.")
    suite = str(ours[0].suite)

    def unpack(folder: Path) -> None:
        debian.unpack("Galera", suite, [], ["galera-4"], folder / "root")

    folder = cache.entry("packages", f"galera-{suite}", unpack)
    return str(next(path for path in folder.rglob("libgalera_smm.so") if not path.is_symlink()))
