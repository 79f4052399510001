"""The gettext catalogue of the service's messages, for `scripts/translate` and for the tests."""

import ast
import io
import re
import sys
from pathlib import Path

from babel.messages import mofile, pofile

import ferry
from ferry.i18n.reader import CATALOGUES, DOMAIN

RUNTIME = Path(ferry.__file__).parent
PO = CATALOGUES / f"zh/LC_MESSAGES/{DOMAIN}.po"
MO = PO.with_suffix(".mo")


def calls():
    """Every call in the runtime, with its file."""
    for path in sorted(RUNTIME.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call):
                yield str(path.relative_to(RUNTIME)), node


def has_words(code):
    return bool(re.search("[a-zA-Z]|[.]$", re.sub(r"\{[^{}]*\}", "", code)))


def codes():
    """Each message's code, with the files that have it."""
    found = {}
    for path, call in sorted(calls(), key=lambda each: (each[0], each[1].lineno)):
        if ast.unparse(call.func) in ("t", "for_admins") and has_words(code := ast.literal_eval(call.args[0])):
            found.setdefault(code, {})[path] = None
    return found


def read():
    with PO.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalogue):
    mofile.write_mo(content := io.BytesIO(), catalogue)
    return content.getvalue()


def update():
    catalogue = read()
    known = {message.id: message.string for message in catalogue if message.id}
    for code in known:
        del catalogue[code]
    for code, paths in codes().items():
        catalogue.add(code, known.get(code, ""), locations=[(path, None) for path in paths]).flags.clear()
    with PO.open("wb") as file:
        pofile.write_po(file, catalogue, width=0)
    MO.write_bytes(compiled(read()))
    return [message.id for message in catalogue if not message.string]


if __name__ == "__main__":
    if missing := update():
        sys.exit(f"Translate these in {PO}, and run this again:\n" + "\n".join(map(repr, missing)))
