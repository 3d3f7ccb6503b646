"""Where a running server of the user's is, and how to get in. The password is never part of its name."""

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from remeasure.errors import BadInput

ALIAS = "your-server"
PASSWORD, CONSENT = "REMEASURE_PASSWORD", "REMEASURE_YES"


@dataclass(frozen=True)
class Address:
    user: str
    host: str
    port: int
    socket: str | None = None
    ca: str | None = None
    variable: str = PASSWORD  # In the environment.

    @property
    def password(self) -> str | None:
        return next((os.environ[name] for name in (self.variable, PASSWORD, "MYSQL_PWD") if name in os.environ), None)

    @property
    def login(self) -> dict[str, Any]:
        """For PyMySQL."""
        place = {"unix_socket": self.socket} if self.socket else {"host": self.host, "port": self.port}
        trust = {"ssl_ca": self.ca, "ssl_verify_cert": True, "ssl_verify_identity": True} if self.ca else {}
        return {**place, **trust, "user": self.user, "password": (self.password or "").encode(), "charset": "utf8mb4"}

    def hidden_in(self, text: str) -> str:
        text = re.sub(r"'[^']*'@'[^']*'|`[^`]*`@`[^`]*`", "(your account)", text)
        text = re.sub(r"Host '[^']*'", "This host", text).replace(f"'{self.user}'", "(your account)")
        for part in filter(None, (self.socket, self.ca, self.host)):
            text = re.sub(rf"(?<![\w.-]){re.escape(part)}(?![\w-])", "(your address)", text)
        return text


def parse(text: str, number: str = "") -> Address:
    """No error echoes it, as it may hold a password."""
    example = "A running server is named as in mysql://user@host:3306, perhaps with ?socket=PATH or ?ca=FILE"
    if re.match(r"[^/]*//[^/@]*:.*@", text):
        raise BadInput(f"Take the password out of the server's address, where others can see it. Set {PASSWORD}.")
    try:
        parts = urlsplit(text)
        port, more = parts.port or 3306, dict(parse_qsl(parts.query))
    except ValueError:
        raise BadInput(f"{example}.") from None
    if (
        parts.scheme not in ("mysql", "mariadb")
        or not (parts.username and parts.hostname)
        or {*more} - {"socket", "ca"}
    ):
        raise BadInput(f"{example}.")
    if parts.path.strip("/") or "+" in text:
        raise BadInput(f"{example}, but with no schema or options: the work is done in a scratch schema.")
    variable = f"{PASSWORD}_{number}" if number else PASSWORD
    return Address(unquote(parts.username), parts.hostname, port, more.get("socket"), more.get("ca"), variable)
