"""The test image's own Chromium, so that the tests need no browser on the host."""

import shlex
from contextlib import contextmanager
from importlib.resources import files

import pytest
from playwright.sync_api import sync_playwright

from tests.image import bubblewrap_of

# Browsers trust "localhost" as they do HTTPS. This name leads to loopback too, but is plain HTTP like an intranet's.
HOST = "ferry.test"


@contextmanager
def chromium(image, scratch, *, also=None):
    """It finds no host but HOST, and `also`."""
    rules = f"MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND" + (f", EXCLUDE {also}" if also else "")
    # Playwright and the browser share the profile and the downloads through /tmp.
    mounts = ["--ro-bind", image, "/", "--bind", "/proc", "/proc", "--dev", "/dev", "--bind", "/tmp", "/tmp"]
    command = [*bubblewrap_of(image), *mounts, "--die-with-parent", "/usr/bin/chromium-headless-shell"]
    # Playwright's Node needs libatomic, which a minimal Debian lacks, so it too runs on the image's libraries.
    *loader, _ = bubblewrap_of(image)
    node = _launcher(scratch / "node", [*loader, files("playwright") / "driver/node"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYWRIGHT_NODEJS_PATH", str(node))
        playwright = sync_playwright().start()
    try:
        yield playwright.chromium.launch(
            executable_path=_launcher(scratch / "chromium", command),
            args=[f"--host-resolver-rules={rules}", "--no-proxy-server"],
            env={"HOME": str(scratch), "LANG": "C.UTF-8"},
        )
    finally:
        playwright.stop()


def _launcher(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path
