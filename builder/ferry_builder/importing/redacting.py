"""Replaces what looks like a secret with `${NAME}`. In doubt it hides, since a leak cannot be undone."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from ferry.settings.secrets import PLACEHOLDER

_SECRET_NAME = re.compile(
    r"key|token|secret|passw|passphrase|credential|auth(?!or\b)|cookie|signature|webhook|connection.?string"
    r"|(^|[^a-z])(pat|pwd|pass|pw|dsn|sig|ak|sk|session)($|[^a-z])",
    re.IGNORECASE,
)
_NOT_SECRET_NAME = re.compile(
    r"(max|limit).*tokens?|tokens?.?limit|keywords?|(mode|type|method|timeout)$", re.IGNORECASE
)
_SECRET_VALUE = re.compile(
    r"\b(sk|pk|rk|ghp|gho|github_pat|glpat|xox[a-z]|ntn|hf|secret)[-_][\w-]{8,}|\bAKIA\w{12}|\beyJ[\w-]{10}"
    r"|(?i:\bbearer |(password|pwd|token|secret|api.?key)\W{0,2}[=:])"
    r"|(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\w:[^\s/@]+@\w"
)
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent", "mcp-protocol-version")


def variable_name(text: str) -> str:
    return re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_").upper()) or "SECRET"


class Redactor:
    """For one server. `taken` is shared by all: it keeps two different secrets from getting one name."""

    def __init__(self, server: str, taken: dict[str, str | None]) -> None:
        self._server, self._taken = server, taken

    def env(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: self._value(name, value, [name, f"{self._server}_{name}"]) for name, value in env.items()}

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        hidden = {}
        for name, written in headers.items():
            scheme, value = re.findall(r"(?is)^((?:bearer|basic|token) +)?(.*)$", _placeholders(written))[0]
            if name.lower() not in _PLAIN_HEADERS and value and not PLACEHOLDER.search(value):
                label = "token" if name.lower() == "authorization" else re.sub("(?i)^x-", "", name)
                value = self._hide(value, [f"{self._server}_{label}"])
            hidden[name] = scheme + value
        return hidden

    def args(self, args: Sequence[str]) -> list[str]:
        hidden = []
        for before, word in zip(["", *args], args, strict=False):
            if joined := re.fullmatch(r"(-*[\w.-]+=)(.*)", word, re.DOTALL):
                start, label, value = joined[1], joined[1], joined[2]
            else:
                is_value = before.startswith("-") and "=" not in before and not word.startswith("--")
                start, label, value = "", before if is_value else "", word
            hidden.append(
                start + self._value(label.strip("-="), value, [f"{self._server}_{label.strip('-=') or 'secret'}"])
            )
        return hidden

    def url(self, url: str, label: str = "") -> str:
        """Hide only the secret parts, so that the reviewer still sees where it leads."""
        prefix = label or self._server
        url = re.sub(
            r"(?<=://)([^/:@]*:)?([^/]*)(?=@)",
            lambda found: (
                (found[1] or "") + self._hide(found[2], [f"{prefix}_password"])
                if found[1] or "http" in url[:4]
                else found[0]
            ),
            _placeholders(url),
            count=1,
        )
        url = re.sub(
            r"(?<=[?&])([^=&]+)=([^&#]+)", lambda q: f"{q[1]}={self._value(q[1], q[2], [f'{prefix}_{q[1]}'])}", url
        )
        start, slash, rest = re.findall(r"(?s)^(.*?://[^/?]*)?(/?)(.*)$", url)[0]
        path, mark, query = rest.partition("?")
        steps = [self._value("", step, [f"{prefix}_token"]) for step in path.split("/")]
        return f"{start}{slash}{'/'.join(steps)}{mark}{query}"

    def _value(self, label: str, written: str, names: Sequence[str]) -> str:
        value = _placeholders(written)
        named = bool(_SECRET_NAME.search(label) and not _NOT_SECRET_NAME.search(label))
        if re.fullmatch(r"[\w+.-]+://[^\s;]+", value) and not named and not re.search(r"://[^/]*@", value):
            return self.url(value, names[0])
        has_login = bool(re.search(r"://[^\s/]*:\S*@", value))
        literal = PLACEHOLDER.sub("", value)
        if re.fullmatch(r"(?i)(bearer )?|true|false", literal) or (
            literal != value and not _SECRET_VALUE.search(literal)
        ):
            return value
        return self._hide(value, names) if named or has_login or _SECRET_VALUE.search(literal) else value

    def _hide(self, value: str, names: Sequence[str]) -> str:
        if PLACEHOLDER.fullmatch(value):
            return value
        choices = [
            *map(variable_name, names),
            *(variable_name(f"{names[-1]}_{n}") for n in range(2, len(self._taken) + 3)),
        ]
        name = next(name for name in choices if self._taken.setdefault(name, value) == value)
        return f"${{{name}}}"


def _placeholders(text: str) -> str:
    """VS Code's and Cursor's `${input:api-key}` and `${env:KEY}`, as Ferry writes them."""
    text = re.sub(r"\$\{(?:input|env):([^}]+)\}", lambda found: f"${{{variable_name(found[1])}}}", text)
    # A default is a value too.
    return PLACEHOLDER.sub(
        lambda found: f"${{{found['name']}}}" if _SECRET_NAME.search(found["name"]) else found[0], text
    )


def hosts_in(values: Sequence[str]) -> list[str]:
    """The hosts that these values name in addresses, each with its port if it has one."""
    hosts = []
    for address in (found for value in values for found in re.findall(r"\w://[^\s\"',;]+", value)):
        try:
            parts = urlsplit(address)
            if parts.hostname and re.fullmatch(r"[a-z0-9.-]+", parts.hostname):
                hosts.append(f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname)
        except ValueError:
            continue
    return list(dict.fromkeys(hosts))
