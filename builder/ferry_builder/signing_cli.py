"""`ferry signing-key`."""

from typing import Annotated

import typer

from ferry.cli.output import note


def signing_key(
    rotate: Annotated[bool, typer.Option("--rotate", help="Replace it with a new key that the old one names.")] = False,
) -> None:
    """Print the fingerprint of the key that signs your builds."""
    from ferry_builder.signing import key_path, load_key

    path = key_path()
    key, is_new = load_key(path)
    if rotate and not is_new:
        key = key.successor()
        key.save(path)
        note("Each server changes to the new key with its next upgrade, and refuses the old one from then on.")
    note(f"The key is in {path}. Keep a copy: servers refuse releases signed by any other.")
    print(key.fingerprint)


def register(app: typer.Typer) -> None:
    app.command("signing-key")(signing_key)
