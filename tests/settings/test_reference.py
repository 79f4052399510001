import json
import re
from pathlib import Path

from pydantic_core import PydanticUndefined

from ferry.settings.bundle import Bundle
from ferry.settings.table import Table

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "settings.md").read_text(encoding="utf-8")
PAGE += (DOCS / "directory.md").read_text(encoding="utf-8").partition("\n## Settings\n")[2]
ROWS = [
    line.split("|")[1:3]
    for line in PAGE.splitlines()
    if line.startswith("| `") and not re.match(r"\| `\w+\.(toml|env)`", line)
]
DEFAULTS = [(key, default) for keys, default in ROWS for key in re.findall(r"`(?:\w+\.)?(\w+)`", keys)]


def tables(table=Table):
    for kind in table.__subclasses__():
        if not issubclass(kind, Bundle):
            yield kind
            yield from tables(kind)


def test_the_reference_has_each_key_and_no_other():
    documented = {key for key, _ in DEFAULTS} | {"settings", "mail", "webhook"}  # Tables within tables.
    assert documented == {key for table in tables() for key in table.model_fields}
    assert all(re.search(rf"[`\[]{name}[\].]", PAGE) for name in Bundle.model_fields)


def test_the_reference_gives_each_default():
    for table in tables():
        for key, field in table.model_fields.items():
            if field.default not in (PydanticUndefined, None, "", ()):
                shown = f"`{json.dumps(field.default)}`"
                assert any(name == key and shown in default for name, default in DEFAULTS), (key, shown)
