import json


def test_a_user_from_added_to_removed(live):
    added = live.ferry("user", "add", "李雷", "--group", "finance,sales")
    assert added.stdout.startswith(f"{live.address}/#/setup/")
    assert live.ferry("user", "add", "李雷").returncode == 1

    [key] = live.ferry("key", "add", "李雷", "--label", "nightly").stdout.splitlines()
    assert live.client(key).get("/api/session").json()["groups"] == ["finance", "sales"]
    assert live.ferry("call", "harmless", "--user", "李雷").returncode == 0
    refused = live.ferry("user", "list", key=key)
    assert (refused.returncode, "Only an admin" in refused.stderr) == (1, True)

    live.ferry("user", "set", "李雷", "--admin", "--leave", "sales", "--group", "audit")
    assert "李雷 admin audit,finance -" in [
        " ".join(row.split()) for row in live.ferry("user", "list").stdout.splitlines()
    ]

    listed = live.ferry("key", "list", "李雷").stdout
    assert "nightly" in listed and key not in listed
    assert live.ferry("key", "remove", listed.splitlines()[1].split()[0]).returncode == 0
    assert "key is wrong" in live.ferry("status", key=key).stderr
    assert live.ferry("user", "remove", "李雷").returncode == 0
    assert "李雷" not in [user["name"] for user in live.ferry_json("user", "list")]


def test_audit_filters_by_user_tool_and_time(live):
    person = live.person()
    person.post("/api/calls", json={"tool": "echo", "arguments": {"text": "a"}})
    person.post("/api/calls", json={"tool": "forbidden"})

    def ended(*filters):
        lines = live.ferry("audit", "--jsonl", "--user", person.name, *filters).stdout.splitlines()
        return [(entry["tool"], entry["outcome"]) for entry in map(json.loads, lines) if entry["outcome"] != "started"]

    assert ended("--since", "1h") == [("echo", "ok"), ("forbidden", "denied")]
    assert ended("--tool", "forb*") == ended("--limit", 1) == [("forbidden", "denied")]
    assert ended("--until", "2020-01-01") == []
    assert live.ferry("audit").stdout.splitlines()[-1].split()[2:6] == [person.name, "call", "forbidden", "denied"]
    wrong = live.ferry("audit", "--since", "05/01/26")
    assert (wrong.returncode, "not a time" in wrong.stderr) == (2, True)


def test_an_export_holds_every_entry_however_many(live):
    for number in range(2100):
        live.service.audit.record("bulk", "call", "ok", detail={"number": number})
    exported = live.ferry_json("audit", "--user", "bulk")
    assert [entry["detail"]["number"] for entry in exported] == list(range(2100))
    assert "latest 100" in live.ferry("audit").stderr
