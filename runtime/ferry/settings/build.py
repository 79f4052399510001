"""Settings that only the build reads."""

from typing import Annotated

from pydantic import StringConstraints

from ferry.settings.table import Name, Table


class Identity(Table):
    name: Name
    version: Annotated[str, StringConstraints(pattern=r"^[0-9][A-Za-z0-9.+-]*$", max_length=64)]


class System(Table):
    packages: tuple[Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+$")], ...] = ()


class Mirrors(Table):
    debian: str | None = None
    pypi: str | None = None
    npm: str | None = None
    huggingface: str | None = None
    modelscope: str | None = None
