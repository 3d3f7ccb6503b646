"""Measure the peak memory of the library's own process, as the table or the stream that it handles grows tenfold.

python benchmarks/memory.py
"""

import itertools
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from remeasure.datasets import Keys
from remeasure.rigs import s3
from remeasure.rigs.keyed import Inserts, KeyedTable, Layout, fill
from remeasure.servers import names, runtimes
from remeasure.servers.server import Server


def new_server() -> Server:
    return Server(names.parse("mariadb:11.8+innodb_buffer_pool_size=1G"), runtimes.choose())


def insert(rows: int) -> None:
    """Fill a table with random keys, and run a trial on it."""
    server = new_server()
    table = KeyedTable("t", Layout(Keys("v4"), "id BINARY(16) PRIMARY KEY"), "note CHAR(100)", rows=rows)
    fill(server, [table])
    with Inserts(table).attach(server) as sampler:
        sampler.step()


def upload(copies: int) -> None:
    """Record this many copies of an empty server's backup as one stream, upload it and read it back."""
    server = new_server()
    stream = s3.Recording(itertools.chain.from_iterable(itertools.repeat(s3.Recording(s3.backup(server)), copies)))
    with s3.Upload(stream, s3.MinIO(server)).by(s3.uploaders(["rclone"])["rclone"]) as sent:
        assert sent.intact


def peak_mb(work: Callable[[int], None], amount: int) -> int:
    """Do the work, and return this process's peak resident memory in MB."""
    work(amount)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def main() -> None:
    print(f"| Work | Amount | Peak memory | With ten times that |\n|{' --- |' * 4}")
    for work, amount, unit in ((insert, 200_000, "rows"), (upload, 3, "empty backups")):
        peaks = []
        for factor in (1, 10):
            with ProcessPoolExecutor(1, get_context("spawn")) as new_process:
                peaks.append(new_process.submit(peak_mb, work, amount * factor).result())
        print(f"| {work.__name__} | {amount:,} {unit} | {peaks[0]} MB | {peaks[1]} MB |", flush=True)


if __name__ == "__main__":
    main()
