"""The MCP conformance suite's client mode, without its OAuth scenarios. docs/servers.md gives the result."""

import subprocess
import sys
from pathlib import Path

import playwright
import pytest

pytestmark = pytest.mark.full

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
# The suite needs a newer Node than most systems have.
NODE = Path(playwright.__file__).with_name("driver") / "node"
PASSING = [
    *("initialize", "tools_call", "sse-retry", "request-metadata", "sep-2322-client-request-state"),
    *("http-standard-headers", "http-custom-headers", "http-invalid-tool-headers"),
    *("json-schema-ref-no-deref", "json-schema-2020-12-preservation"),
    *(f"sep-2640-client-verify-{what}" for what in ("digest", "size", "frontmatter")),
]
BY_DESIGN = {
    "elicitation-sep1034-client-defaults": "Expected action 'accept', got 'decline'",
    "sep-2640-client-no-prefetch": "without loading a skill",
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder, SUITE], check=True)
    return folder / "node_modules/@modelcontextprotocol/conformance/dist/index.js"


@pytest.mark.parametrize("scenario", [*PASSING, *BY_DESIGN])
def test_scenario(suite, scenario, pytestconfig):
    client = f"{sys.executable} -m tests.tools.mcp.conformance_client"
    # Its servers listen on every address, so it gets a network of its own.
    alone = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    command = [*alone, NODE, suite, "client", "--command", client, "--scenario", scenario, "--timeout", "120000"]
    done = subprocess.run(
        command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert BY_DESIGN.get(scenario, "OVERALL: PASSED") in done.stdout
