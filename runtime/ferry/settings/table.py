"""What every table of settings is made of."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# These become parts of paths, unit files and tool names.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
