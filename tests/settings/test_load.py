import json

import pytest

from ferry.errors import UsageError
from ferry.settings.layout import Layout
from ferry.settings.load import load_settings
from ferry.settings.secrets import Secrets

UPSTREAM = '[[upstreams]]\nurl = "http://llm.example"\nmodel = "{}"\n'
BUILT = {
    "bundle": {"name": "b", "version": "1"},
    "agent": {"instructions": "AGENT.md"},
    "servers": {
        "time": {"command": "t", "env": {"TZ": "UTC", "A": "1"}, "allow": ["a", "b"]},
        "wiki": {"url": "http://wiki.example", "headers": {"Authorization": "${WIKI}", "X-User": "${FERRY_USER}"}},
    },
}


@pytest.fixture
def load(tmp_path):
    layout = Layout(tmp_path, tmp_path, tmp_path, tmp_path)
    layout.bundle_file.write_text(json.dumps(BUILT))
    (tmp_path / "instructions.md").write_text("Built rules.\n")

    def load(site="", secrets=""):
        layout.site_file.write_text(site)
        layout.secrets_file.write_text(secrets)
        return load_settings(layout)

    return load


def test_tables_merge_and_arrays_replace(load):
    time = load('[servers.time]\nenv = { TZ = "Asia/Tokyo" }\nallow = ["c"]').servers["time"]
    assert (time.env, time.allow) == ({"TZ": "Asia/Tokyo", "A": "1"}, ("c",))


def test_an_absent_server_only_warns_and_a_remote_one_is_added(load):
    settings = load('[servers.gone]\nallow = ["*"]\n[servers.new]\nurl = "http://new.example"')
    assert list(settings.servers) == ["time", "wiki", "new"]
    assert "gone" in settings.warnings[0]


@pytest.mark.parametrize("site", ['[servers.time]\npypi = ["x"]', '[model]\nsource = "hf:a/b"', "[system]"])
def test_what_needs_a_rebuild_is_refused(load, site):
    with pytest.raises(UsageError, match=r"site\.toml.*build again"):
        load(site)


def test_an_unset_secret_disables_only_what_uses_it(load):
    settings = load(UPSTREAM.format("a") + 'api_key = "${KEY}"\n' + UPSTREAM.format("b"))
    assert [settings.servers[name].enabled for name in ("time", "wiki")] == [True, False]
    assert [upstream.model for upstream in settings.upstreams] == ["b"]
    assert "${WIKI}" in settings.unset["servers.wiki"]


def test_secrets_and_defaults_are_filled_and_the_caller_is_left(load):
    settings = load('[servers.time]\nenv = { A = "${NONE:-fallback}" }', '# a note\r\nexport WIKI="a b${c}"\r\n')
    assert settings.servers["wiki"].headers == {"Authorization": "a b${c}", "X-User": "${FERRY_USER}"}
    assert settings.servers["time"].env["A"] == "fallback"


def test_the_site_replaces_the_instructions(load, tmp_path):
    (tmp_path / "rules.md").write_text("本行规定")
    assert load().instructions == "Built rules."
    assert load('[agent]\ninstructions = "rules.md"').instructions == "本行规定"


def test_a_secret_is_masked_in_each_spelling():
    secrets = Secrets({"KEY": 'p"ss/word', "PORT": "80"})
    masked = secrets.mask({"a": ['p"ss/word', json.dumps('p"ss/word'), "p%22ss%2Fword"], "b": "80", "c": 1})
    assert masked == {"a": ["[secret KEY]", '"[secret KEY]"', "[secret KEY]"], "b": "80", "c": 1}
