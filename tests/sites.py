"""A throwaway installation: the checkout's runtime on the test image's system, servers, skills and funcs."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import textwrap
import tomllib
from contextlib import contextmanager

from ferry.settings.layout import Layout


class Site:
    def __init__(self, prefix, image):
        self.prefix = prefix
        installed = Layout.under(prefix)
        self.layout = Layout(image, installed.content, installed.etc, installed.var)
        for folder in (installed.content, installed.etc / "skills", installed.var):
            folder.mkdir(parents=True)
        # Real folders of links, so that a test can swap one server or the funcs without touching the image.
        for entry in (image / "ferry").iterdir():
            if entry.name == "servers":
                _link_children(entry, installed.content / entry.name)
            elif entry.name not in ("bundle.json", "origins.json"):
                (installed.content / entry.name).symlink_to(entry)
        self.image = image
        self.built = json.loads((image / "ferry/bundle.json").read_text())
        self.within = []  # A command that the service and the command line are run under.
        self._upstream = ""
        self._settings = ""
        self.bundle("[service]\nport = 0")

    def bundle(self, toml):
        """Replace whole top-level tables of the bundle, as a rebuild would."""
        self.built |= tomllib.loads(textwrap.dedent(toml))
        self.layout.bundle_file.write_text(json.dumps(self.built))

    def only(self, *servers, skills=False):
        """Keep these servers alone, with no listed checks and, unless asked for, no bundled skills."""
        self.built |= {"servers": {name: self.built["servers"][name] for name in servers}, "checks": []}
        self.bundle("")
        if not skills:
            (self.layout.content / "skills").unlink(missing_ok=True)

    def settings(self, toml):
        """Write site.toml. An upstream from `use` stays."""
        self._settings = textwrap.dedent(toml)
        self.layout.site_file.write_text(f"{self._settings}\n{self._upstream}")

    def use(self, model, /, **keys):
        table = {"url": model.url, "model": model.name, "tool_calls": "native", **keys}
        self._upstream = "[[upstreams]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        self.settings(self._settings)

    def secrets(self, **values):
        self.layout.secrets_file.write_text("".join(f"{name}={value}\n" for name, value in values.items()))

    def funcs(self, source):
        """Replace the bundle's funcs with one module."""
        folder = self.layout.content / "funcs"
        if folder.is_symlink():
            folder.unlink()
            (folder / "src").mkdir(parents=True)
            shutil.copytree(self.image / "ferry/funcs/venv", folder / "venv", symlinks=True)
        (folder / "src/own.py").write_text(textwrap.dedent(source))

    def skill(self, name, description, body="Do it well.", **front):
        """Drop a skill into the site's folder."""
        folder = self.layout.site_skills / name
        folder.mkdir(exist_ok=True)
        keys = {"name": name, "description": description, **{key.replace("_", "-"): front[key] for key in front}}
        head = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
        (folder / "SKILL.md").write_text(f"---\n{head}---\n{body}\n")
        return folder

    @contextmanager
    def serving(self):
        """The service as a process of its own, which is yielded once it is ready."""
        places = [f"--{name}={getattr(self.layout, name)}" for name in ("system", "content", "etc", "var")]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notified:
            notified.bind("")
            env = os.environ | {"NOTIFY_SOCKET": "@" + notified.getsockname()[1:].decode()}
            command = [*self.within, sys.executable, "-m", "ferry.web.serve", *places]
            with subprocess.Popen(command, env=env) as process:
                try:
                    while not select.select([notified], [], [], 0.1)[0]:
                        assert process.poll() is None, "the service ended before it was ready"
                    yield process
                finally:
                    process.terminate()

    def command(self, *arguments):
        ferry = ["env", f"FERRY_PREFIX={self.prefix}", sys.executable, "-m", "ferry.cli"]
        return [*self.within, *ferry, *map(str, arguments)]

    def ferry(self, *arguments, **options):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, **{"input": ""} | options)


def _link_children(source, target):
    target.mkdir()
    for child in source.iterdir():
        (target / child.name).symlink_to(child)
