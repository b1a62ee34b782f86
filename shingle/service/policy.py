"""Who may ask, and for how much. Nothing here needs a web library."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, ip_address

MIN_TOKEN_CHARACTERS = 16
_TOKEN = re.compile(f"[!-~]{{{MIN_TOKEN_CHARACTERS},}}")
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


@dataclass(frozen=True)
class Policy:
    host: str = "127.0.0.1"  # the address to listen on
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()  # other names that clients know the service by
    max_upload_bytes: int = 200_000_000
    queue: int = 16  # requests that may wait for a worker
    timeout_seconds: float = 300  # for an upload, and again for its search

    def __post_init__(self) -> None:
        if self.token is None and not _is_loopback(self.host):
            raise ValueError(f"listening on {self.host!r} needs a token: set SHINGLE_TOKEN")
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ValueError(
                f"a token is {MIN_TOKEN_CHARACTERS} or more ASCII characters, without spaces"
            )

    def knows_host(self, header: str) -> bool:
        """A web page can point its own name at this machine; it cannot do that with an address."""
        if not (parts := _HOST_HEADER.fullmatch(header.lower())):
            return False
        name = parts[1] or parts[2]
        is_listed = name in map(str.lower, (self.host, *self.allowed_hosts))
        return is_listed or _is_loopback(name) or bool(self.token and _address(name))

    def accepts_token(self, token: str) -> bool:
        return self.token is None or compare_digest(token.encode(), self.token.encode())


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def _address(name: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(name)
    return None
