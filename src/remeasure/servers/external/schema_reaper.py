"""A process that drops one scratch schema on a user's server, however its owner ends.

It is told what to drop through a pipe, and acts when the pipe closes.
"""

import contextlib
import json
import subprocess
import sys
import time
from typing import Any

import pymysql

from remeasure import progress
from remeasure.servers.external.addresses import Address

_PATIENCE, _TRIES = 120, 5


class SchemaReaper:
    def __init__(self, address: Address, schema: str) -> None:
        self._schema = schema
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **quiet)
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        self._pipe.write(json.dumps([{**address.login, "password": address.password or ""}, schema]).encode())
        self._pipe.flush()

    def finish(self) -> None:
        self._pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE)
        if self._process.returncode != 0:
            progress.notice(f"The scratch schema may still be there. To remove it: DROP DATABASE {self._schema};")


def _drop(login: dict[str, Any], schema: str) -> None:
    with pymysql.connect(**{**login, "password": login["password"].encode()}) as connection:
        cursor = connection.cursor()
        # A statement of ours that is still running would hold the drop up.
        ours = "db = %s AND user = SUBSTRING_INDEX(USER(), '@', 1)"
        cursor.execute(f"SELECT id FROM information_schema.processlist WHERE {ours}", (schema,))
        for (session,) in cursor.fetchall():
            with contextlib.suppress(pymysql.Error):
                cursor.execute("KILL %s", (session,))
        cursor.execute(f"DROP DATABASE IF EXISTS `{schema}`")


if __name__ == "__main__":
    told = json.load(sys.stdin)
    for tried in range(1, _TRIES):  # The server may be out of connections for a moment.
        with contextlib.suppress(pymysql.OperationalError):
            _drop(*told)
            sys.exit()
        time.sleep(tried)
    _drop(*told)
