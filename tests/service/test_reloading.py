import asyncio
import json
import ssl
import time

import httpx
import pytest
import trustme

from ferry.errors import UsageError
from ferry.release.host.site_files import for_reload
from ferry.sandbox.plan import merged_authorities
from ferry.service.status import status_of
from ferry.service.upkeep import prune
from ferry.service.wiring import open_service
from ferry.tools.tool import Caller
from tests.live import running
from tests.sandbox.rig import until
from tests.scripted_model import Hold, Reply, ScriptedModel
from tests.talking import ADMIN, PERMISSIONS, ask, decide, offered, ran, text_of, with_counting_funcs
from tests.tools.mcp.bench import install_in, puppet
from tests.tools.mcp.test_remote import http_app, serving


async def reload(service):
    return await service.reloader.reload("admin", **for_reload(service.layout, pytest.fail))


async def called(service, model, tool, caller=ADMIN, **arguments):
    model.call(tool, **arguments).say("Done.")
    assert (await ask(service, "Go", caller=caller)).status == "done"
    return model.requests[-1]["messages"][-1]["content"]


async def test_a_reply_under_way_ends_and_the_next_step_has_the_new_key_rules_and_permissions(site, model):
    with_counting_funcs(site)
    site.secrets(KEY="first-key")
    site.use(model, api_key="${KEY}")
    async with open_service(site.layout) as service:
        calling = Reply.calls(("harmless", {}), ("echo", {"text": "first-key second-key"}))
        model.reply(Reply([hold := Hold(), *calling.deltas], "tool_calls")).say("Done.")
        task = asyncio.create_task(ask(service, "Go"))
        await until(hold.reached.is_set)

        site.secrets(KEY="second-key")
        (site.layout.etc / "rules.md").write_text("Amounts are in yuan.")
        site.settings(PERMISSIONS.replace("deny = [", 'deny = ["harmless", ') + '[agent]\ninstructions = "rules.md"')
        done = await reload(service)
        hold.release()

        assert (await task).answer == "Done."
        assert (set(done.changed), done.needs_restart) == ({"agent.instructions", "upstreams", "funcs.deny"}, [])
        assert [each["authorization"] for each in model.headers] == ["Bearer first-key", "Bearer second-key"]
        assert ran(site) == []
        assert "Amounts are in yuan." in text_of(model.requests[1])
        assert "[secret KEY] [secret KEY]" in text_of(model.requests[1])
        assert "second-key" not in json.dumps(service.audit.entries(), default=str)
        assert (await reload(service)).changed == []


async def test_a_task_goes_on_with_the_upstream_that_replaces_its_own(site, model):
    with_counting_funcs(site)
    async with open_service(site.layout) as service:
        model.reply(Reply([hold := Hold(), *Reply.call("harmless").deltas], "tool_calls"))
        task = asyncio.create_task(ask(service, "Go"))
        await until(hold.reached.is_set)
        with ScriptedModel() as other:
            site.use(other.say("From the new one."))
            await reload(service)
            hold.release()
            assert ((await task).answer, ran(site)) == ("From the new one.", ["harmless"])


async def test_an_approved_call_is_refused_once_its_tool_is_denied(site, model):
    with_counting_funcs(site)
    async with open_service(site.layout) as service:
        model.call("risky").say("It was refused.")
        [approval] = (await ask(service, "Pay")).approvals
        site.settings(PERMISSIONS.replace("deny = [", 'deny = ["risky", '))
        await reload(service)
        assert ((await decide(service, approval)).status, ran(site)) == ("done", [])


@pytest.mark.parametrize(
    "wrong",
    [
        "[service",
        "[service]\nmax_uplod_mb = 1",
        '[service]\nmax_upload_mb = 1\n[model]\nsource = "other"',
        '[service]\nmax_upload_mb = 1\npublic_url = "${ABSENT}"',
        '[service]\nmax_upload_mb = 1\ntls_certificate = "site.toml"\ntls_key = "site.toml"',
    ],
)
def test_a_wrong_file_changes_nothing(site, wrong):
    site.only()
    site.bundle("[funcs]\nenabled = false")
    with running(site) as live:
        before = live.service.settings
        site.settings(wrong)
        done = live.ferry("reload")
        assert (done.returncode, "site.toml" in done.stderr or "secrets.env" in done.stderr) == (2, True)
        assert "Nothing was changed" in done.stderr
        assert live.service.settings is before


def test_a_line_of_the_secrets_that_cannot_be_read_changes_nothing(site, model):
    site.only()
    site.secrets(KEY="first-key")
    site.use(model, api_key="${KEY}")
    with running(site) as live:
        site.layout.secrets_file.write_text('A=1\n\n\nKEY="second-key\n')
        done = live.ferry("reload")
        assert (done.returncode, "line 4 is not NAME=value" in done.stderr) == (2, True)
        assert live.service.settings.upstreams[0].api_key == "first-key"


async def test_a_folder_is_indexed_once_it_is_given_to_a_server_that_can(site, tmp_path):
    (tmp_path / "hr").mkdir()
    (tmp_path / "hr/leave.txt").write_text("Leave is 15 days a year.")
    site.only("documents")
    folder = f'[folders.hr]\npath = "{tmp_path / "hr"}"\nindex = true\n'
    site.settings(folder + 'to = ["funcs"]')
    async with open_service(site.layout) as service:
        await until(lambda: service.indexes.status()[0].state == "failed")
        site.settings(folder + 'to = ["servers.documents"]\n[groups.developpers]\ntokens_per_day = 1')
        assert "[groups.developpers] limits no one" in (await reload(service)).warnings[0]
        await until(lambda: service.indexes.status()[0].checked is not None)


def test_limits_apply_at_once_and_what_needs_a_restart_is_named_until_it_is_undone(site, model):
    site.only()
    assert "not running" in site.ferry("reload").stderr
    with running(site, model) as live:
        ann = live.person(groups=["sales"])
        chat = {"model": "default", "messages": [{"role": "user", "content": "Hi"}]}
        model.always(lambda request: "Hello there.")
        ann.post("/v1/chat/completions", json=chat).raise_for_status()
        site.settings("[service]\nport = 1\nmax_upload_mb = 1\n[groups.sales]\ntokens_per_day = 2")
        done = live.ferry("reload", check=True)
        assert done.stdout == "Applied: service.max_upload_mb, groups.sales\n"
        assert "until Ferry is restarted: service.port" in done.stderr
        assert "until Ferry is restarted: service.port" in live.ferry("status").stdout
        assert ann.put("/api/files/big", content=bytes(2 << 20)).status_code == 413
        assert ann.post("/v1/chat/completions", json=chat).status_code == 429

        site.settings("")
        assert live.ferry_json("reload")["needs_restart"] == []
        assert ann.put("/api/files/big", content=bytes(2 << 20)).is_success
        assert ann.post("/v1/chat/completions", json=chat).is_success
    site.settings("[groups.sales]\ntokens_per_day = 2")
    with running(site, model) as live:
        assert live.client(ann.key).post("/v1/chat/completions", json=chat).status_code == 429


async def test_a_server_keeps_its_process_for_a_permission_and_its_running_call_for_anything(site, model):
    install_in(site, p=puppet(allow=["*"], workspace="write", env={"WORD": "${WORD}"}))
    site.secrets(WORD="old")
    async with open_service(site.layout) as service:
        first = await called(service, model, "mcp_p__run", code="result = identity")
        site.settings('[servers.p]\ndeny = ["other"]')
        await reload(service)
        assert await called(service, model, "mcp_p__run", code="result = identity") == first

        slow = (
            "import time; open('/workspace/began', 'w')\nwhile not os.path.exists('/workspace/go'): time.sleep(0.02)\n"
        )
        task = asyncio.create_task(called(service, model, "mcp_p__run", code=slow + "result = os.environ['WORD']"))
        await until((site.layout.workspaces / "admin/began").exists)
        site.secrets(WORD="new")
        await reload(service)
        (site.layout.workspaces / "admin/go").touch()
        assert "old" in await task
        assert "new" in await called(service, model, "mcp_p__run", code="result = os.environ['WORD']")
        await until(lambda: service.servers.status()[0]["processes"] == 1)

        site.secrets()
        assert "WORD" in (await reload(service)).warnings[0]
        assert "mcp_p__run" not in service.toolbox.visible(ADMIN)
        await until(lambda: service.sandboxes.status()["live"] == 0)


async def test_a_folder_that_is_taken_from_a_group_leaves_its_running_sandboxes(site, model, tmp_path):
    (tmp_path / "hr").mkdir()
    install_in(site, p=puppet(allow=["*"]))
    folder = f'[folders.hr]\npath = "{tmp_path / "hr"}"\nto = ["servers.p"]\n'
    site.settings(folder)
    look, ann = "result = os.listdir('/folders')", Caller("ann")
    async with open_service(site.layout) as service:
        assert "['hr']" in await called(service, model, "mcp_p__run", ann, code=look)
        site.settings(folder + 'groups = ["hr"]')
        await reload(service)
        assert "[]" in await called(service, model, "mcp_p__run", ann, code=look)


async def test_funcs_and_skills_that_wanted_a_secret_come_on(site, model):
    site.only()
    site.funcs('import os, ferry\n@ferry.func\ndef word() -> str:\n    """Say it."""\n    return os.environ["WORD"]')
    site.skill("minutes", "Write the minutes of a meeting.")
    site.settings('[funcs]\nallow = ["*"]\nenv.WORD = "${WORD}"\n[skills.settings.minutes]\nenv.WORD = "${WORD}"')
    async with open_service(site.layout) as service:
        assert (service.funcs.tools(), service.skills.visible(ADMIN)) == ((), [])
        for word in ("one", "two"):
            site.secrets(WORD=word)
            await reload(service)
            assert word in await called(service, model, "word")
        assert [skill.name for skill in service.skills.visible(ADMIN)] == ["minutes"]


async def test_a_remote_server_and_its_authority_are_added_and_taken_away(site, model):
    site.only()
    authority = trustme.CA()
    site.layout.cache.mkdir(exist_ok=True)
    merged_authorities(site.layout).write_text(for_reload(site.layout, pytest.fail)["authorities"])
    with serving(http_app(), authority=authority) as (address, _):
        async with open_service(site.layout) as service:
            site.settings(f'[servers.wiki]\nurl = "{address}/mcp"\nallow = ["*"]')
            await reload(service)
            await until(lambda: "certificate" in (status_of(service)["servers"][0]["last_error"] or ""))
            site.layout.authorities.mkdir()
            authority.cert_pem.write_to_path(site.layout.authorities / "corp.pem")
            assert (await reload(service)).changed == ["ca/"]
            await until(lambda: "mcp_wiki__repeat" in service.toolbox.visible(ADMIN))
            assert "好好" in await called(service, model, "mcp_wiki__repeat", text="好", times=2)
            site.settings("")
            await reload(service)
            await ask(service, "Hi")
            assert "mcp_wiki__repeat" not in offered(model.requests[-1])


def test_a_new_certificate_is_served_and_open_connections_stay(site):
    def install(authority, key_type):
        issued = authority.issue_cert("127.0.0.1", key_type=key_type)
        notes = "friendlyName: 渡轮\n".encode("gbk")
        (site.layout.etc / "tls.pem").write_bytes(notes + issued.private_key_and_cert_chain_pem.bytes())
        authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        return trust

    site.only()
    site.settings('[service]\ntls_certificate = "tls.pem"\ntls_key = "tls.pem"')
    old = install(trustme.CA(), trustme.KeyType.ECDSA)
    with running(site) as live:
        open_already = live.client(verify=old)
        open_already.get("/healthz").raise_for_status()
        new = install(trustme.CA(), trustme.KeyType.RSA)
        assert live.ferry_json("reload")["changed"] == ["TLS certificate"]
        assert open_already.get("/healthz").is_success
        assert live.client(verify=new).get("/healthz").is_success
        with pytest.raises(httpx.ConnectError):
            live.client(verify=old).get("/healthz")

        (site.layout.etc / "tls.pem").write_text("half a file")
        with pytest.raises(UsageError, match="matching pair"):
            live.operator("POST", "/api/reload", for_reload(site.layout, pytest.fail))
        assert live.client(verify=new).get("/healthz").is_success


async def test_the_audit_log_is_pruned_once_a_retention_is_set(site, monkeypatch):
    site.only()
    async with open_service(site.layout) as service:
        with monkeypatch.context() as earlier:
            earlier.setattr(time, "time", lambda: 1000.0)
            service.audit.record("ann", "login", "ok")
        await prune(service)
        assert len(service.audit.entries(user="ann")) == 1
        site.settings("[service]\nkeep_audit_days = 30")
        await reload(service)
        await prune(service)
        assert [entry.action for entry in service.audit.entries()] == ["audit.prune", "reload"]
        assert service.audit.verify().intact
