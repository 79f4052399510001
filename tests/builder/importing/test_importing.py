import json
import tomllib

import pytest
import typer
from typer.testing import CliRunner

from ferry.errors import UsageError
from ferry_builder.importing import command
from ferry_builder.importing.adding import import_servers

BUNDLE = '# Ours\n[bundle]\nname = "b"  # short\nversion = "1"\n\n[[checks]]\ncall = "x"\n'
SECRET = "s3cretValue"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/bundle.toml").write_text(BUNDLE)
    return tmp_path / "project"


def imported(project, settings):
    file = project / "mcp.json"
    file.write_text(settings if isinstance(settings, str) else json.dumps({"mcpServers": settings}), "utf-8")
    results = import_servers(file, project / "bundle.toml")
    text = (project / "bundle.toml").read_text("utf-8")
    assert text.startswith(BUNDLE)
    assert SECRET not in text + str(results)
    return tomllib.loads(text).get("servers", {}), results


def started_by(line):
    program, *args = line.split()
    return {"command": program, "args": args}


@pytest.mark.parametrize(
    ("line", "table"),
    [
        (
            "uvx mcp-server-time --zone=UTC",
            {"pypi": ["mcp-server-time"], "command": "mcp-server-time", "args": ["--zone=UTC"]},
        ),
        (r"C:\bin\uvx.exe --python 3.12 a.b@latest", {"pypi": ["a.b"], "command": "a.b"}),
        ("uvx --from kit[x]@1.2 --with p,q>=1,<2 serve", {"pypi": ["kit[x]==1.2", "p", "q<2,>=1"], "command": "serve"}),
        ("env MODE=ro pipx run kit==2", {"pypi": ["kit==2"], "command": "kit", "env": {"MODE": "ro"}}),
        (
            "cmd /c npx -y @corp/wiki-mcp@1.4.0 go",
            {"npm": ["@corp/wiki-mcp@1.4.0"], "command": "wiki-mcp", "args": ["go"]},
        ),
        ("npx --package=kit@latest serve", {"npm": ["kit"], "command": "serve"}),
        (
            "python3 -m mcp_server_git",
            {"pypi": ["mcp-server-git"], "command": "python", "args": ["-m", "mcp_server_git"]},
        ),
        ("npx @playwright/mcp@latest --headless", {"preset": "playwright"}),
        ("npx mcp-remote https://wiki.example/mcp", {"url": "https://wiki.example/mcp"}),
        (
            "npx -y @modelcontextprotocol/server-filesystem /Users/li/Desktop",
            {
                "npm": ["@modelcontextprotocol/server-filesystem"],
                "command": "mcp-server-filesystem",
                "args": ["/workspace"],
                "workspace": "write",
            },
        ),
    ],
)
def test_launchers_become_packages(project, line, table):
    assert imported(project, {"s": started_by(line)})[0] == {"s": table}


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (started_by(f"docker run -e TOKEN={SECRET} image"), "run the container inside the site"),
        (started_by(f"uvx --from git+https://{SECRET}@git.example/kit kit"), "Build a wheel"),
        (started_by("npx github:corp/kit"), "Clone and build it"),
        (started_by("python gone.py"), "gone.py is not on this machine"),
        (started_by("/opt/kit serve"), "nothing says from where"),
        ({"command": "sh", "args": ["-c", "cd x && ./run"]}, "shell script"),
        ({"command": "uvx", "args": "kit"}, "args: Input should be a valid list"),
        ({"url": "ws://kit.example"}, "not http"),
        ({}, "neither a command nor a url"),
    ],
)
def test_what_cannot_cross_is_named_and_the_rest_is_added(project, entry, advice):
    servers, (refused, added) = imported(project, {"bad": entry, "good": started_by("uvx kit")})
    assert (list(servers), refused.name, refused.status, added.status) == (["good"], "bad", "refused", "added")
    assert advice in refused.notes[0]


def test_secrets_become_names(project):
    env = {"API_KEY": SECRET, "DB": f"postgres://li:{SECRET}@db.example:5432/x", "MAX_TOKENS": 10, "PATH": "/opt"}
    servers, results = imported(
        project,
        {
            "a": {"command": "uvx", "args": ["kit", "--token", SECRET, f"--password={SECRET}2", "-v"], "env": env},
            "b": {"command": "uvx kit", "env": {"API_KEY": f"{SECRET}3", "ODD": f"ghp_{SECRET}"}},
            "c": {"url": f"https://c.example/{SECRET}0123456789/sse?key={SECRET}&v=2", "type": "sse"},
            "d": {"url": "https://d.example", "headers": {"Authorization": f"Bearer {SECRET}", "X-Pin": SECRET}},
        },
    )
    assert servers["a"]["args"] == ["--token", "${A_TOKEN}", "--password=${A_PASSWORD}", "-v"]
    assert servers["a"]["env"] == {"API_KEY": "${API_KEY}", "DB": "${DB}", "MAX_TOKENS": "10"}
    assert servers["a"]["network"] == ["db.example:5432"]
    assert servers["b"]["env"] == {"API_KEY": "${B_API_KEY}", "ODD": "${ODD}"}
    assert servers["c"] == {"url": "https://c.example/${C_TOKEN}/sse?key=${C_KEY}&v=2", "transport": "sse"}
    assert servers["d"]["headers"] == {"Authorization": "Bearer ${D_TOKEN}", "X-Pin": "${D_PIN}"}
    assert results[0].secrets == ["API_KEY", "A_PASSWORD", "A_TOKEN", "DB"]


def test_vs_code_s_file_with_comments_and_inputs(project):
    text = """\ufeff{ // mine
      "inputs": [{"id": "wiki-key", "password": true}],
      "servers": { /* one */
        "内部 wiki": {"type": "http", "url": "https://w.example//mcp", "headers": {"X-Key": "${input:wiki-key}"},},
        "say \\"hi\\"]": {"command": "uvx", "args": ["kit", "a\\"\\nb"], "env": {"T": "${env:T}"}, "disabled": true},
      },
    }"""
    servers, _ = imported(project, text)
    wiki, other = servers.values()
    assert wiki == {"url": "https://w.example//mcp", "headers": {"X-Key": "${WIKI_KEY}"}}
    assert other == {"pypi": ["kit"], "command": "kit", "args": ['a"\nb'], "env": {"T": "${T}"}, "enabled": False}
    again, results = imported(project, text)
    assert (again, [result.status for result in results]) == (servers, ["unchanged"] * 2)


def test_local_code_brings_its_folder_and_its_requirements(project):
    files = {
        "tools/listed/server.py": "",
        "tools/listed/requirements.txt": "mcp",
        "tools/inline/s.py": '# /// script\n# dependencies = ["httpx>=0.27"]\n# ///\n',
        "tools/kit/pyproject.toml": '[project]\ndependencies = ["mcp"]\nscripts = { kit = "kit.cli:main" }',
        "tools/kit/src/kit/cli.py": "",
        "tools/js/package.json": '{"dependencies": {"zod": "^3.1.0"}}',
        "tools/js/dist/index.js": "",
        "loose.py": "import os, sibling, oddity\nfrom mcp.server.fastmcp import FastMCP",
        "sibling.py": "",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    lines = [
        f"python -u {project}/tools/listed/server.py --quiet",
        "uv run ${workspaceFolder}/tools/inline/s.py",
        "uv --directory tools/kit run kit",
        "node tools/js/dist/index.js",
        "python loose.py",
    ]
    servers, results = imported(project, {f"s{n}": started_by(line) for n, line in enumerate(lines)})
    assert [(s["path"], s.get("requirements") or s.get("pypi") or s["npm"], s["args"]) for s in servers.values()] == [
        ("tools/listed", "tools/listed/requirements.txt", ["server.py", "--quiet"]),
        ("tools/inline", ["httpx>=0.27"], ["s.py"]),
        ("tools/kit", ["mcp"], ["-c", "import kit.cli; kit.cli.main()"]),
        ("tools/js", ["zod@^3.1.0"], ["dist/index.js"]),
        ("servers/s4", ["mcp<2"], ["loose.py"]),
    ]
    assert sorted(path.name for path in (project / "servers/s4").iterdir()) == ["loose.py", "sibling.py"]
    assert "imports oddity" in results[4].notes[0]


@pytest.mark.parametrize(
    ("text", "cause"), [('{\n"servers": {]', "line 2"), ("[]", "lists no MCP servers"), ("", "JSON")]
)
def test_a_wrong_file_changes_nothing(project, text, cause):
    with pytest.raises(UsageError, match=cause):
        imported(project, text)
    assert (project / "bundle.toml").read_text() == BUNDLE


def test_the_command_reports_each_server_and_fails_only_if_none_can_cross(project):
    app = typer.Typer()
    command.register(app)
    file, boxed = project / "mcp.json", {"box": started_by("docker run image")}
    file.write_text(json.dumps({"mcpServers": boxed}), "utf-16")
    failed = CliRunner().invoke(app, [str(file), str(project)])
    assert (failed.exit_code, failed.stdout.splitlines()[0]) == (1, "box: refused")
    file.write_text(json.dumps({"mcp": {"servers": boxed | {"kit": started_by("uvx kit")}}}))
    done = CliRunner().invoke(app, [str(file), str(project), "--json"])
    assert (done.exit_code, [each["status"] for each in json.loads(done.stdout)]) == (0, ["refused", "added"])
