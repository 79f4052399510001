"""Signing in at an OpenID Connect provider: the code flow, with PKCE. PyJWT verifies the token."""

import asyncio
import base64
import hashlib
import hmac
import json
import ssl
import time
from dataclasses import dataclass, field
from secrets import token_urlsafe
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from ferry.i18n import t
from ferry.sandbox.plan import authorities_file
from ferry.service.directory.person import DirectoryError, Person
from ferry.settings.directory import OidcSettings, is_private
from ferry.settings.layout import Layout
from ferry.trust import trusting

TIMEOUT_SECONDS = 10
DISCOVERY_SECONDS = 300
# Clocks drift where there is no time server.
LEEWAY_SECONDS = 120
# Neither "none", nor those whose key is the client's own secret.
_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
_LONGEST_ANSWER = 1_000_000


@dataclass(frozen=True)
class Attempt:
    """One browser's sign-in. It all follows from the secret in that browser's cookie, so Ferry keeps nothing."""

    secret: str = field(default_factory=token_urlsafe)

    @property
    def state(self) -> str:
        return self._derived("state")

    @property
    def nonce(self) -> str:
        return self._derived("nonce")

    @property
    def verifier(self) -> str:
        return self._derived("verifier")

    def began(self, state: str) -> bool:
        return bool(self.secret) and hmac.compare_digest(self.state.encode(), state.encode(errors="replace"))

    def _derived(self, purpose: str) -> str:
        return _base64url(hmac.digest(self.secret.encode(), purpose.encode(), "sha256"))


class _Discovery(BaseModel, defer_build=True):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class Provider:
    """Every method raises DirectoryError."""

    def __init__(self, layout: Layout, settings: OidcSettings) -> None:
        self._layout, self.settings = layout, settings
        self._trust: ssl.SSLContext | None = None
        self._discovered: tuple[float, _Discovery] | None = None

    async def sign_in_page(self, attempt: Attempt, returns_to: str) -> str:
        query = {
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": returns_to,
            "scope": " ".join(dict.fromkeys(("openid", *self.settings.scopes))),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": _base64url(hashlib.sha256(attempt.verifier.encode()).digest()),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL((await self._discovery()).authorization_endpoint).copy_merge_params(query))

    async def person(self, attempt: Attempt, code: str, returns_to: str) -> Person | None:
        """None for a code that was used, has expired, or is another browser's."""
        provider, settings = await self._discovery(), self.settings
        if (tokens := await self._redeem(provider, attempt, code, returns_to)) is None:
            return None
        # Fetched each time, so that a provider may change its keys when it likes.
        keys = await self._get(provider.jwks_uri)
        claims = await asyncio.to_thread(_verified, tokens, keys, provider.issuer, settings.client_id, attempt.nonce)
        wanted = (settings.name_claim, settings.groups_claim)
        if provider.userinfo_endpoint and any(_claim(claims, name) is None for name in wanted):
            claims = await self._user_info(provider.userinfo_endpoint, tokens, claims["sub"]) | claims
        return _person(claims, settings)

    async def check(self, returns_to: str) -> None:
        """A code that was never issued shows whether the provider knows the client, without anyone signing in."""
        provider = await self.discover()
        await self._get(provider.jwks_uri)
        await self._redeem(provider, Attempt(), token_urlsafe(), returns_to)

    async def discover(self) -> _Discovery:
        issuer = self.settings.issuer.rstrip("/")
        url = f"{issuer}/.well-known/openid-configuration"
        try:
            found = _Discovery.model_validate(await self._get(url))
        except ValidationError:
            raise DirectoryError(_not_a_provider(url, 200)) from None
        if found.issuer.rstrip("/") != issuer:
            raise DirectoryError(
                t("The provider calls itself {issuer}. Set [oidc] issuer to that.", issuer=found.issuer)
            )
        for each in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint):
            if each is not None and not is_private(each):
                raise DirectoryError(t("The provider names {url}, which is not https. Mend that there.", url=each))
        self._discovered = time.monotonic(), found
        return found

    async def _discovery(self) -> _Discovery:
        if self._discovered and time.monotonic() - self._discovered[0] < DISCOVERY_SECONDS:
            return self._discovered[1]
        return await self.discover()

    async def _redeem(
        self, provider: _Discovery, attempt: Attempt, code: str, returns_to: str
    ) -> dict[str, Any] | None:
        client, secret = self.settings.client_id, self.settings.client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": returns_to}
        form["code_verifier"] = attempt.verifier
        auth = None
        if secret and "client_secret_basic" in provider.token_endpoint_auth_methods_supported:
            auth = quote(client, safe=""), quote(secret, safe="")
        else:
            form |= {"client_id": client, **({"client_secret": secret} if secret else {})}
        status, answer = await self._request("POST", provider.token_endpoint, data=form, auth=auth)
        if status == 200 and answer:
            return answer
        if answer.get("error") == "invalid_grant":
            return None
        said = f"{status} {answer.get('error', '')} {answer.get('error_description', '')}".strip()[:300]
        raise DirectoryError(
            t(
                "The provider refused the client {client}: {said}. Check [oidc] client_id and client_secret.",
                client=client,
                said=said,
            )
        )

    async def _user_info(self, url: str, tokens: dict[str, Any], subject: str) -> dict[str, Any]:
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        status, answer = await self._request("GET", url, headers=bearer)
        # AD FS refuses most tokens here. A failure is another matter: it must not pass for being in no group.
        if status >= 500:
            raise DirectoryError(_not_a_provider(url, status))
        return answer if status == 200 and answer.get("sub") == subject else {}

    async def _get(self, url: str) -> dict[str, Any]:
        status, answer = await self._request("GET", url)
        if status != 200 or not answer:
            raise DirectoryError(_not_a_provider(url, status))
        return answer

    async def _request(self, method: str, url: str, **options: Any) -> tuple[int, dict[str, Any]]:
        if self._trust is None:
            self._trust = await asyncio.to_thread(trusting, authorities_file(self._layout))
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                httpx.AsyncClient(verify=self._trust, trust_env=False, timeout=None) as client,
            ):
                response = await client.request(method, url, **options)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise DirectoryError(_unreachable(url, error)) from None
        try:
            answer = json.loads(response.content[:_LONGEST_ANSWER])
        except ValueError:
            answer = None
        return response.status_code, answer if isinstance(answer, dict) else {}


def _verified(tokens: dict[str, Any], keys: dict[str, Any], issuer: str, client: str, nonce: str) -> dict[str, Any]:
    import jwt

    token = str(tokens.get("id_token", ""))
    try:
        header = jwt.get_unverified_header(token)
        signing = [each for each in keys.get("keys", ()) if each.get("use", "sig") == "sig"]
        named = [each for each in signing if header.get("kid") in (None, each.get("kid"))]
        if header.get("alg") not in _ALGORITHMS or not named:
            raise DirectoryError(
                t("The provider's token is not signed with one of its published keys. Have it use RS256.")
            )
        claims = jwt.decode(
            token,
            jwt.PyJWK(named[0], named[0].get("alg", header["alg"])),
            _ALGORITHMS,
            audience=client,
            issuer=issuer,
            leeway=LEEWAY_SECONDS,
            options={"require": ["exp", "iat", "sub"]},
        )
    except (jwt.ExpiredSignatureError, jwt.ImmatureSignatureError):
        raise DirectoryError(t("The provider's token is not valid now. Check its clock and this server's.")) from None
    except jwt.PyJWTError as error:
        raise DirectoryError(t("The provider's token is not valid: {error}.", error=error)) from None
    if claims.get("nonce") != nonce or claims.get("azp", client) != client or not claims["sub"]:
        raise DirectoryError(t("The provider's token was made for another sign-in."))
    return claims


def _person(claims: dict[str, Any], settings: OidcSettings) -> Person:
    name, groups, shown = _claim(claims, settings.name_claim), _claim(claims, settings.groups_claim), claims.get("name")
    if not isinstance(name, str) or not name.strip():
        raise DirectoryError(
            t(
                "The provider gave no claim {claim}. Set [oidc] name_claim to one of {claims}.",
                claim=settings.name_claim,
                claims=", ".join(sorted(claims)),
            )
        )
    if settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise DirectoryError(t("The provider has not verified the address {name}, so it names no one.", name=name))
    # AD FS gives a single group as text, and Keycloak starts a group's path with a slash.
    listed = groups if isinstance(groups, list) else [groups]
    names = tuple(each.removeprefix("/") for each in listed if isinstance(each, str) and each)
    # A subject means something only at its own provider.
    subject = f"{claims['iss']} {claims['sub']}"
    return Person("oidc", subject, name.strip(), shown if isinstance(shown, str) else None, names)


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A name with dots is a claim of that name, or else a path, as in realm_access.roles."""
    first, _, rest = name.partition(".")
    if name in claims or not isinstance(claims.get(first), dict):
        return claims.get(name)
    return _claim(claims[first], rest)


def _not_a_provider(url: str, status: int) -> str:
    return t("{url} answered {status}, and not as an OIDC provider does. Check [oidc] issuer.", url=url, status=status)


def _unreachable(url: str, error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return t(
            "The certificate of {url} is not trusted: {reason}. Put its authority in the ca folder, and use the "
            "name that it was issued for.",
            url=url,
            reason=cause.verify_message.rstrip("."),
        )
    reason = str(error) or type(error).__name__
    return t("{url} does not answer: {reason}. Check the address in [oidc] issuer.", url=url, reason=reason)


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
