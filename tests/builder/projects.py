"""Small projects, and running what was built from them."""

import os
import subprocess
import sys
import textwrap

from ferry_builder.sysroot import Sysroot
from tests.image import CACHE, unpacked, write_project

IDENTITY = '[bundle]\nname = "small"\nversion = "1.0.0"\n'
SKILL = "---\nname: greet\ndescription: Greets a colleague by name.\n---\nSay hello.\n"


def project(folder, toml="", files=None):
    write_project(folder, IDENTITY + textwrap.dedent(toml))
    for path, content in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def ferry(folder, *words, command=(sys.executable, "-m", "ferry_builder"), umask=-1, **env):
    """Run the connected side's command in `folder`, with a signing key beside that folder."""
    env = {**os.environ, "FERRY_CACHE": str(CACHE.folder), "FERRY_SIGNING_KEY": str(folder.parent / "key.pem"), **env}
    return subprocess.run([*command, *words], cwd=folder, env=env, umask=umask, capture_output=True, text=True)


def run_in(image, *command):
    with unpacked(image.parts) as root:
        return Sysroot(root).run(command, what="In the image", read={"/ferry": root / "ferry"}).strip()


def part_ids(image):
    return {part.name: part.file.part.id for part in image.parts}
