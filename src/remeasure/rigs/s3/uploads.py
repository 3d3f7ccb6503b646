"""One upload of a stream to S3: sent, watched, read back and checksummed."""

import contextlib
import dataclasses
import hashlib
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from remeasure import progress
from remeasure.errors import RunFailed, Unavailable
from remeasure.measure.samples import Evidence, Schedule
from remeasure.programs import locks, processes
from remeasure.rigs.s3 import pipe_feeder, relay, xbstream
from remeasure.rigs.s3.mariadb_backup import Recording
from remeasure.rigs.s3.object_store import Store
from remeasure.rigs.s3.relay import Link, Relayed
from remeasure.rigs.s3.upload_tools import Tuning, Uploader
from remeasure.servers import scratch
from remeasure.workloads import status_counters

_MB = 2**20
_BUSIEST_RELAY = 0.5  # Of one CPU. It has one thread, so near 1 it would be what is measured.


@dataclass(frozen=True)
class Sent:
    """What came of an upload. `failure` is None if the tool succeeded, and `intact` if the store has the stream."""

    failure: str | None
    intact: bool
    size: int
    seconds: float
    counters: dict[str, float]
    stored: Iterable[bytes] = dataclasses.field(repr=False)
    """The object, for as long as the upload's `with` lasts."""


@dataclass(frozen=True, eq=False)
class Upload:
    """A stream for an `Uploader` to send. As an arm, its unit of work is the whole stream, which must be repeatable."""

    stream: Iterable[bytes]
    store: Store
    _: KW_ONLY
    link: Link | None = None
    """Puts the relay in between, which makes the evidence `modelled`."""
    tuning: Tuning | None = None
    cut_after: int | None = None
    """The byte at which the relay resets one connection."""
    patience: float = 900
    """Seconds for which a tool may take nothing from the stream."""

    @property
    def evidence(self) -> Evidence:
        return "modelled" if self.link else "measured"

    @property
    def schedule(self) -> Schedule:
        return "trials"

    @property
    def slice(self) -> None:
        """A sample lasts as long as the upload."""

    @property
    def equipment(self) -> Store:
        return self.store

    def __str__(self) -> str:
        where = "to MinIO" if self.store.is_ours else "to the reader's endpoint"
        link = f", {self.link.round_trip * 1e3:g} ms away" if self.link else ""
        return f"upload {where}{link}, {self.tuning or 'defaults'}"

    def fetch(self) -> None:
        """An uploader fetches itself."""

    @contextlib.contextmanager
    def attach(self, uploader: Uploader) -> Iterator["_Trial"]:
        yield _Trial(self, uploader)

    @contextlib.contextmanager
    def by(self, uploader: Uploader) -> Iterator[Sent]:
        """Upload once. The object is removed when the `with` ends. Raises `Unavailable` if the tool is missing."""
        if uploader.missing:
            raise Unavailable(uploader.missing)
        progress.report(f"{uploader.name}: {self}")
        home, _ = scratch.current().new_folders()
        try:
            with self.store.new_key() as key:
                with locks.machine_lock(measuring=True):
                    sent = self._send(uploader, key, home)
                yield sent
        finally:
            shutil.rmtree(home, ignore_errors=True)

    def _send(self, uploader: Uploader, key: str, home: Path) -> Sent:
        access = self.store.access
        given = _Checksummed(self.stream, reordered=uploader.row.download is not None)
        with self._relayed() as relayed:
            way = dataclasses.replace(access, endpoint=f"http://127.0.0.1:{relayed.port}") if relayed else access
            call = uploader.call(uploader.row.upload, way, key, home, self.tuning, far=not self.store.is_ours)
            try:
                piped = pipe_feeder.feed(given, call.command, call.environment, home, self.patience)
            except (FileNotFoundError, PermissionError) as error:
                raise Unavailable(f"{uploader.name} could not be started: {error.strerror}.") from None
        counters = {"tool CPU seconds": piped.cpu, "start-up seconds": piped.starting, "peak MB": piped.peak / _MB}
        if relayed:
            counters |= {"relay CPU seconds": relayed.cpu, "connections": relayed.connections}
            counters |= {"cuts": relayed.cuts, "MB sent": relayed.sent / _MB} if self.cut_after else {}
        stored = _Stored(self.store, uploader, key, home)
        if piped.failure:
            return Sent(access.scrubbed(piped.failure)[:300], False, given.size, piped.seconds, counters, ())
        found = _Checksummed(stored, reordered=uploader.row.download is not None)
        try:
            sum(1 for _ in found)
            counters |= {} if uploader.row.download else {"parts": self.store.parts(key)}
        except RunFailed as error:
            return Sent(f"reported success. {error}", False, given.size, piped.seconds, counters, ())
        intact = (found.size, found.checksum) == (given.size, given.checksum)
        return Sent(None, intact, given.size, piped.seconds, counters, stored)

    def _relayed(self) -> contextlib.AbstractContextManager[Relayed | None]:
        if self.link is None:
            return contextlib.nullcontext()
        assert self.store.is_ours, "The relay leads to loopback only."
        return relay.relay(urlsplit(self.store.access.endpoint).port or 0, self.link, self.cut_after)


class _Trial:
    plan: str | None = None

    def __init__(self, upload: Upload, uploader: Uploader) -> None:
        self.result = ""
        self._upload, self._uploader = upload, uploader
        self._counts: dict[str, float] = {}

    def step(self) -> float:
        name = self._uploader.name
        with self._upload.by(self._uploader) as sent:
            if sent.failure or not sent.intact:
                raise Unavailable(f"{name} {sent.failure or 'stored something other than the stream'}")
        if sent.counters.get("relay CPU seconds", 0) > _BUSIEST_RELAY * sent.seconds > 0.25:
            raise Unavailable(f"The relay was too busy to be fair to {name}. Use a longer round trip.")
        self.result, self._counts = f"{sent.size} bytes", sent.counters
        return sent.seconds

    def counters(self) -> dict[str, float]:
        return status_counters.rounded(self._counts)


class _Checksummed:
    """Passes a stream on. Afterwards it has its `size` and `checksum`."""

    def __init__(self, stream: Iterable[bytes], *, reordered: bool) -> None:
        self.size, self.checksum = 0, ""
        self._stream, self._reordered = stream, reordered

    def __iter__(self) -> Iterator[bytes]:
        if isinstance(self._stream, Recording) and not self._reordered:  # Hashing would compete with the tool.
            self.size, self.checksum = self._stream.size, self._stream.sha256
            yield from self._stream
            return
        digest = xbstream.AnyOrder() if self._reordered else hashlib.sha256()
        for chunk in self._stream:
            digest.update(chunk)
            self.size += len(chunk)
            yield chunk
        self.checksum = digest.hexdigest()


@dataclass(frozen=True)
class _Stored:
    """What was stored: one object, or if the tool makes many, whatever its own download gives."""

    store: Store
    uploader: Uploader
    key: str
    home: Path

    def __iter__(self) -> Iterator[bytes]:
        words = self.uploader.row.download
        if words is None:
            yield from self.store.read(self.key)
            return
        call = self.uploader.call(words, self.store.access, self.key, self.home, None, far=not self.store.is_ours)
        options = {"env": call.environment, "cwd": self.home, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with processes.spawn(call.command, **options) as process:
            try:
                assert process.stdout is not None
                while chunk := process.stdout.read(_MB):
                    yield chunk
            finally:
                processes.kill_group(process)
