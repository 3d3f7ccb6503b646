"""An S3 object store: a MinIO of our own, or a fresh prefix in a reader's bucket."""

import contextlib
import functools
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import botocore.config
import botocore.exceptions
import botocore.session

from remeasure import progress
from remeasure.errors import BadInput, RunFailed
from remeasure.programs import tools
from remeasure.servers import catalogue, instance, scratch
from remeasure.servers.runtimes.base import Process
from remeasure.servers.server import Server

_FAULTS = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
_PATIENCE = 60


@dataclass(frozen=True)
class Access:
    """The way into a bucket. It never prints, since it holds keys."""

    endpoint: str = field(repr=False)
    bucket: str = field(repr=False)
    key: str = field(repr=False)
    secret: str = field(repr=False)
    token: str = field(default="", repr=False)
    region: str = "us-east-1"

    def scrubbed(self, text: str) -> str:
        """A message without the keys, the host or the bucket."""
        hidden = {self.token: "(token)", self.secret: "(secret)", self.key: "(key)"}
        hidden |= {urlsplit(self.endpoint).hostname or "": "(host)", self.bucket: "(bucket)"}
        for value, alias in hidden.items():
            text = re.sub(re.escape(value), alias, text, flags=re.I) if value else text
        return text


class Store:
    """What both kinds offer. The members without a docstring belong to the library."""

    is_ours = False

    def __init__(self, access: Access, folder: str = "") -> None:
        self._access, self._folder = access, folder
        self._client: Any = None

    @property
    def access(self) -> Access:
        return self._access

    def renew(self) -> None:
        """Before each round."""

    @contextlib.contextmanager
    def new_key(self) -> Iterator[str]:
        """A key under a fresh prefix. All that lies under the prefix afterwards is removed, unfinished parts too."""
        prefix = f"{self._folder}remeasure-{secrets.token_hex(8)}/"
        try:
            yield f"{prefix}backup"
        finally:
            self._remove(prefix)

    def read(self, key: str) -> Iterator[bytes]:
        with self._asking("read an upload back") as (client, bucket):
            yield from client.get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(1 << 20)

    def parts(self, key: str) -> int:
        """S3 ends the tag of an object that came in parts with their number."""
        with self._asking("describe an upload") as (client, bucket):
            return int(client.head_object(Bucket=bucket, Key=key)["ETag"].strip('"').partition("-")[2] or 1)

    def _remove(self, prefix: str) -> None:
        with self._asking(f"remove the prefix {prefix.removeprefix(self._folder)}") as (client, bucket):
            try:
                # MinIO finds unfinished uploads by their whole key only.
                for upload in client.list_multipart_uploads(Bucket=bucket, Prefix=f"{prefix}backup").get("Uploads", []):
                    client.abort_multipart_upload(Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"])
            finally:
                for stored in list(_objects(client, bucket, prefix)):
                    client.delete_object(Bucket=bucket, **stored)

    @contextlib.contextmanager
    def _asking(self, task: str) -> Iterator[tuple[Any, str]]:
        access = self.access
        try:
            self._client = self._client or _client(access, direct=self.is_ours)
            yield self._client, access.bucket
        except _FAULTS as error:
            # Not chained: the original's text may hold the host or a key.
            raise RunFailed(access.scrubbed(f"The object store could not {task}: {error}")) from None


class Endpoint(Store):
    """A reader's own bucket, as `https://host/bucket`. Its keys come from the environment, and from nowhere else."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        bucket, _, folder = parts.path.strip("/").partition("/")
        if not bucket:
            raise BadInput("The endpoint needs a bucket after its host, as in https://s3.example.com/backups.")
        key, secret, token, region, default_region = (
            os.environ.get(f"AWS_{name}", "").strip()
            for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION", "DEFAULT_REGION")
        )
        if not (key and secret):
            raise BadInput("An endpoint of your own needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to be set.")
        region = region or default_region or Access.region
        access = Access(f"{parts.scheme}://{parts.netloc}", bucket, key, secret, token, region)
        super().__init__(access, f"{folder}/" if folder else "")
        try:
            with self.new_key() as trial, self._asking("store and remove an object") as (client, _):
                # Nothing is stored until listing and deleting are known to be allowed.
                self._remove(trial.removesuffix("backup"))
                client.delete_object(Bucket=bucket, Key=trial)
                client.put_object(Bucket=bucket, Key=trial, Body=b"")
        except RunFailed as error:
            raise BadInput(f"{error} Check the address, the keys' rights and AWS_REGION.") from None


class MinIO(Store):
    """A real MinIO on loopback, in the same runtime as `beside`, with random keys. It starts when first used."""

    is_ours = True

    def __init__(self, beside: Server) -> None:
        super().__init__(Access("", "backups", "", ""))
        self._runtime = beside.runtime
        self._tool = tools.from_package("MinIO", catalogue.read()["object_store"])
        self._running: tuple[Process, Path] | None = None
        self._start()  # Its image is built now, and not during a measurement.

    @property
    def access(self) -> Access:
        if self._running is None:
            self._start()
        return self._access

    def renew(self) -> None:
        self.stop()
        self._start()

    def stop(self) -> None:
        """End it, and remove all that it holds."""
        running, self._running, self._client = self._running, None, None
        if running is not None:
            running[0].remove()
            shutil.rmtree(running[1], ignore_errors=True)

    def _start(self) -> None:
        progress.report("Starting MinIO")
        work, _ = scratch.current().new_folders()
        address = f"127.0.0.1:{instance.free_port()}"
        self._access = access = Access(f"http://{address}", "backups", secrets.token_hex(10), secrets.token_hex(20))
        environment = {"MINIO_ROOT_USER": access.key, "MINIO_ROOT_PASSWORD": access.secret}
        environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        command = ["minio", "server", "--quiet", f"--address={address}", "--certs-dir=certs", "data"]
        process = self._runtime.start_tool(self._tool, command, work, environment)
        self._running = process, work
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                _client(access, direct=True, attempts=1).create_bucket(Bucket=access.bucket)
                return
            except _FAULTS:
                if process.exit_status() is not None or time.monotonic() > deadline:
                    said = access.scrubbed(" ".join(process.log().split())[:300])
                    self.stop()
                    raise RunFailed(f"MinIO would not start: {said}") from None
                time.sleep(0.1)


def _objects(client: Any, bucket: str, prefix: str) -> Iterator[dict[str, str]]:
    """With every version of each, since in a bucket that keeps them a plain delete only hides an object."""
    try:
        pages = list(client.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix))
    except botocore.exceptions.ClientError:  # The store has no versions, or these keys may not see them.
        pages = list(client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix))
    for page in pages:
        for found in (*page.get("Contents", []), *page.get("Versions", []), *page.get("DeleteMarkers", [])):
            yield {name: found[name] for name in ("Key", "VersionId") if found.get(name, "null") != "null"}


def _client(access: Access, *, direct: bool, attempts: int = 3) -> Any:
    """One that reads none of the user's profiles, and asks no metadata service."""
    config = botocore.config.Config(
        s3={"addressing_style": "path"},
        retries={"total_max_attempts": attempts, "mode": "standard"},
        connect_timeout=10,
        defaults_mode="legacy",
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        **({"proxies": {}} if direct else {}),
    )
    return _session().create_client(
        "s3",
        region_name=access.region,
        endpoint_url=access.endpoint,
        aws_access_key_id=access.key,
        aws_secret_access_key=access.secret,
        aws_session_token=access.token or None,
        config=config,
    )


@functools.cache
def _session() -> Any:
    unset = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull, "csm_enabled": False}
    return botocore.session.Session({name: (None, None, value, None) for name, value in unset.items()})
