"""What a `network` list grants. Pure decisions; `network.py` acts on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

# Reserved for benchmarks, so no real host has one. Inside a sandbox they stand for the names that it looked up.
STAND_INS = IPv4Network("198.18.0.0/15")
PROXY = (str(STAND_INS[1]), 61080)
PROXY_URL = f"http://{PROXY[0]}:{PROXY[1]}"
WEB_PORTS = (80, 443)
ANY_ADDRESS = "0.0.0.0"


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def canonical(host: str) -> str:
    """Return the one spelling of a host that rules are compared with."""
    host = host.lower().strip("[]").removesuffix(".")
    if host == "localhost":
        return "127.0.0.1"
    if is_address(host):
        return str(ip_address(host))
    return host if host.isascii() else host.encode("idna").decode()


def endpoint(host: str, port: int | None) -> str:
    """Spell a host and port as an entry of `network`."""
    host = f"[{host}]" if ":" in host else host
    return host if port is None else f"{host}:{port}"


@dataclass(frozen=True)
class Rule:
    """One entry: a name, a glob, an address or a range, on one port or on all."""

    hosts: str | IPv4Network | IPv6Network
    port: int | None

    @classmethod
    def parse(cls, entry: str) -> "Rule":
        host, colon, port = entry.rpartition(":")
        if not colon or not port.isdigit() or (":" in host and not host.endswith("]")):
            host, port = entry, ""
        host = canonical(host)
        number = int(port) if port else None
        try:
            return cls(ip_network(host, strict=False), number)
        except ValueError:
            return cls(host, number)

    def covers(self, host: str) -> bool:
        if not isinstance(self.hosts, str):
            return is_address(host) and ip_address(host) in self.hosts
        # "10.1.*" means addresses, and must not cover a name such as 10.1.elsewhere.example.
        if self.hosts[:1].isdigit() and not self.hosts.strip("0123456789.*") and not is_address(host):
            return False
        return fnmatchcase(host, self.hosts)

    def is_single(self) -> bool:
        return "*" not in self.hosts if isinstance(self.hosts, str) else self.hosts.num_addresses == 1


class Rules:
    """The grants of one sandbox, and the addresses that stand for names inside it."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._rules = [Rule.parse(entry) for entry in entries]
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def allows(self, host: str, port: int | None) -> bool:
        """Say whether the host is granted on this port, or with None on any."""
        host = canonical(host)
        return any(rule.covers(host) and (port is None or rule.port in (None, port)) for rule in self._rules)

    def stand_in(self, name: str) -> str | None:
        """Return the address that stands for a name, or None when all are taken."""
        if name not in self._addresses:
            if len(self._addresses) + 3 >= STAND_INS.num_addresses:
                return None
            self._addresses[name] = address = str(STAND_INS[len(self._addresses) + 2])
            self._names[address] = name
        return self._addresses[name]

    def host_at(self, address: str) -> str:
        return self._names.get(address, address)

    def listeners(self) -> list[tuple[str, int]]:
        """Where to listen inside the sandbox, so that a plain connection to anything granted arrives."""
        found: set[tuple[str, int]] = set()
        for rule in self._rules:
            if isinstance(rule.hosts, IPv6Network):
                continue
            if not rule.is_single():
                address = ANY_ADDRESS
            elif isinstance(rule.hosts, str):
                address = self.stand_in(rule.hosts) or ANY_ADDRESS
            else:
                address = str(rule.hosts.network_address)
            found.update((address, port) for port in (WEB_PORTS if rule.port is None else (rule.port,)))
        found.add(PROXY)
        return sorted(item for item in found if item[0] == ANY_ADDRESS or (ANY_ADDRESS, item[1]) not in found)
