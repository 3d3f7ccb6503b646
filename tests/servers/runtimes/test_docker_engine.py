"""The errors for a Docker engine that cannot be reached. These tests use only a socket path of their own."""

import errno
import socket

import pytest
from testcontainers.core.config import testcontainers_config

from remeasure.errors import Unavailable
from remeasure.servers.runtimes import docker_engine

connect_to_engine = docker_engine.client.__wrapped__  # Bypass the cache, which may hold another test's client.


@pytest.fixture
def socket_path(tmp_path, monkeypatch):
    """Point the Docker client at a path in the test's folder, where nothing listens."""
    path = tmp_path / "docker.sock"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    monkeypatch.setattr(testcontainers_config, "tc_properties", {})  # A `tc.host` there would override DOCKER_HOST.
    return path


def test_a_missing_socket_is_reported_as_an_engine_that_is_not_running(socket_path):
    with pytest.raises(Unavailable, match="it is not running"):
        connect_to_engine()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (PermissionError(errno.EACCES, "Permission denied"), "no permission to use its socket"),
        (ConnectionRefusedError(errno.ECONNREFUSED, "Permission is only a word here"), "it is not running"),
    ],
)
def test_a_permission_error_is_recognised_by_its_type_and_not_its_text(socket_path, monkeypatch, error, message):
    addresses = []

    def fail(self, address):
        addresses.append(address)
        raise error

    # File modes do not stop root, so the failure is injected. urllib3, requests and docker still wrap it as usual.
    monkeypatch.setattr(socket.socket, "connect", fail)
    with pytest.raises(Unavailable, match=message):
        connect_to_engine()
    assert set(addresses) == {str(socket_path)}
