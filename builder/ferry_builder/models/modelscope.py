"""A model on ModelScope, which builders in China reach where they cannot reach Hugging Face."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from ferry.errors import FerryError, UsageError
from ferry_builder.context import BuildContext
from ferry_builder.downloads import Address
from ferry_builder.lockfile import Pin
from ferry_builder.models.repositories import Repository

ENDPOINT = "https://modelscope.cn"


@dataclass(frozen=True)
class ModelScope(Repository):
    scheme = "ms"

    def resolve(self, context: BuildContext) -> list[Pin]:
        context.downloads.require_network(f"bundle.lock has no pins for {self.repository}")
        try:
            about = context.downloads.page(self._address(context, "")).json()["Data"]
            listing = context.downloads.page(self._address(context, "/repo/files", Revision="master", Recursive="True"))
            entries = {entry["Path"]: entry for entry in listing.json()["Data"]["Files"] if entry["Type"] != "tree"}
            # Each file has the commit that last changed it.
            return [
                Pin(
                    name=self.repository,
                    version=entries[path]["Revision"],
                    file=path,
                    hash=f"sha256:{entries[path]['Sha256']}",
                    size=entries[path]["Size"],
                    license=about.get("License") or None,
                )
                for path in self.chosen(entries)
            ]
        except UsageError:
            raise
        except FerryError as error:
            raise FerryError(f"{self.key}: {error} A private model needs MODELSCOPE_API_TOKEN.") from None
        except (ValueError, KeyError, TypeError):
            raise FerryError(f"{self.key}: ModelScope's answer is not a model's. Check [mirrors] modelscope.") from None

    def files(self, context: BuildContext, pins: Sequence[Pin]) -> list[Path]:
        def locate(pin: Pin) -> Address:
            return self._address(context, "/repo", Revision=pin.version, FilePath=pin.file)

        return context.downloads.fetch(self.repository, pins, locate)

    def _address(self, context: BuildContext, route: str, **query: str) -> Address:
        url = f"{(context.mirrors.modelscope or ENDPOINT).rstrip('/')}/api/v1/models/{self.repository}{route}"
        token = os.environ.get("MODELSCOPE_API_TOKEN")
        return Address(f"{url}?{urlencode(query)}".rstrip("?"), {"Cookie": f"m_session_id={token}"} if token else {})
