"""Schemathesis sends what the OpenAPI description allows, and what it does not, as an admin."""

import os
import subprocess
import sys

from tests.live import outcome, send

EXAMPLES = os.environ.get("FERRY_FUZZ_EXAMPLES", "8")


def test_no_request_ends_in_a_server_error(live, tmp_path):
    admin = live.person(admin=True)
    live.model.always(lambda request: "Fine.")
    conversation = outcome(admin, send(admin, "Hello"))["conversation"]
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        headers = {{ Authorization = "Bearer {admin.key}", X-Requested-With = "ferry" }}

        # Otherwise nearly every request would end at "no such conversation".
        [parameters]
        "path.conversation" = "{conversation}"

        # 503 is how a route says that the model or a server has failed.
        [checks.not_a_server_error]
        expected-statuses = ["2xx", "3xx", "4xx", "503"]
        """
    )
    options = {
        "checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
        "phases": "fuzzing",
        "max-examples": EXAMPLES,
        "seed": 1,
        "generation-database": "none",
        "suppress-health-check": "all",
        # With these it would take away its own conversation, key or role.
        "exclude-operation-id-regex": "delete_conversation|remove_key|remove_user|change_user",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{live.address}/api/openapi.json"]
    environment = os.environ | {"no_proxy": "*"}
    done = subprocess.run(
        [*command, *(f"--{name}={value}" for name, value in options.items())],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    assert admin.get("/api/users").status_code == 200
