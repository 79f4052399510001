"""The passwords that Ferry keeps itself."""

import asyncio
import secrets
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from ferry.errors import UsageError
from ferry.i18n import t

PASSWORD_LENGTHS = range(8, 257)


class Passwords:
    def __init__(self) -> None:
        self._hasher = PasswordHasher()
        # Each hash takes 64 MB.
        self._hashing = asyncio.Semaphore(2)

    async def hash(self, password: str) -> str:
        async with self._hashing:
            return await asyncio.to_thread(self._hasher.hash, _normal(password))

    async def matches(self, hashed: str | None, password: str) -> bool:
        if hashed is None:
            await self.stall()
            return False
        try:
            async with self._hashing:
                return await asyncio.to_thread(self._hasher.verify, hashed, _normal(password))
        except VerificationError:
            return False

    async def stall(self) -> None:
        """Takes as long as a wrong password does, so that the time tells no one which names have one."""
        await self.hash(secrets.token_hex())


def valid_password(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise UsageError(
            t("A password has {least} to {most} characters.", least=PASSWORD_LENGTHS[0], most=PASSWORD_LENGTHS[-1])
        )
    return password


def _normal(password: str) -> str:
    """An input method may type full-width letters and digits on one day, and plain ones on the next."""
    return unicodedata.normalize("NFKC", password)
