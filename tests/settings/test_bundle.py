import pytest

from ferry.errors import UsageError
from ferry.settings.bundle import load_bundle

HEAD = '[bundle]\nname = "b"\nversion = "1.0.0"\n'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "bundle.toml").write_bytes((HEAD + text).encode(encoding))
    return load_bundle(tmp_path / "bundle.toml")


def test_only_the_bundle_table_is_required(tmp_path):
    bundle = load(tmp_path, "")
    assert (bundle.model, bundle.skills.paths, bundle.funcs.paths) == (None, ("skills",), ("funcs",))


def test_a_file_saved_by_notepad_loads(tmp_path):
    assert load(tmp_path, "# 注释\r\n[service]\r\nport = 9\r\n", "utf-8-sig").service.port == 9


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[modle]", 'unknown key "modle". Did you mean "model"?'),
        ("[model]\ncontxt = 1", 'unknown key "model.contxt". Did you mean "context"?'),
        ('[servers.a]\ncommand = "x"\nalow = []', 'unknown key "servers.a.alow". Did you mean "allow"?'),
        ('[[upstreams]]\nurl = "u"\nmodel = "m"\nAPIKEY = ""', '"upstreams[1].APIKEY". Did you mean "api_key"?'),
        ("[skills.settings.up]\nnetwrok = []", '"skills.settings.up.netwrok". Did you mean "network"?'),
        ("[system]\nzzz = 1", "The keys here are: packages."),
        ('[servers.a]\ncommand = "x"\nallow = "*"', "servers.a.allow should be an array"),
        ("[servers.a]", "servers.a: give exactly one of command, url and preset"),
        ('[servers."../a"]\ncommand = "x"', "servers.../a"),
        ('[servers.a]\ncommand = "x"\nshared = true\nworkspace = "read"', "cannot have a user's workspace"),
        ('[agent]\ntimezone = "Beijing"', 'such as "Asia/Shanghai"'),
        ('[service]\nuser_header = "X-User"', "trusted_proxies"),
        ("[[checks]]", "checks[1]: give exactly one of call and ask"),
        ("[model", "is not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_fix(tmp_path, text, said):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, text)
    assert said in str(raised.value)
    assert str(tmp_path / "bundle.toml") in str(raised.value)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        load(tmp_path, "# 注释", "gbk")


def test_mirrors_stay_out_of_the_image(tmp_path):
    assert "hunter2" not in load(tmp_path, '[mirrors]\npypi = "https://me:hunter2@mirror.example"').for_image()
