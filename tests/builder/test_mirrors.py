import pytest

from ferry.errors import FerryError
from ferry.settings.build import Mirrors
from ferry_builder.mirrors import DebianMirror, choose_debian_mirror, debian_mirror, pip_settings, python_indexes

VENDORS = "https://vendor.example/debian/ stable main\nhttps://docker.example/linux/debian/ bookworm stable\n"
UBUNTU = "http://ubuntu.example/ubuntu/ noble main\nhttp://ubuntu.example/ubuntu/ noble-updates main\n"
TEMPLATE = "Suite: {series}\nBaseURI: https://template.example/debian/\nMatchURI: .*\n"


def test_a_debian_builder_uses_its_own_sources_and_not_a_vendors():
    own = "http://a.example/debian/ bookworm main\nhttp://a.example/debian/ bookworm-updates main\n"
    own += "http://b.example/security/ bookworm-security main\n"
    expected = DebianMirror("http://a.example/debian", "http://b.example/security")
    assert choose_debian_mirror(VENDORS + own, TEMPLATE) == expected


def test_an_ubuntu_builder_uses_the_template():
    expected = DebianMirror("https://template.example/debian", "https://template.example/debian-security")
    assert choose_debian_mirror(VENDORS + UBUNTU, TEMPLATE) == expected


def test_a_cloud_image_names_a_list_of_mirrors(tmp_path):
    (tmp_path / "list").write_text("# nearest first\nhttps://cloud.example/debian\tpriority:1\n")
    sources = "".join(f"mirror+file:{tmp_path}/list/ {suite} main\n" for suite in ("trixie", "trixie-updates"))
    assert choose_debian_mirror(sources, "").main == "https://cloud.example/debian"


def test_with_no_mirror_anywhere_the_setting_is_named():
    with pytest.raises(FerryError, match=r"`debian` under \[mirrors\]"):
        choose_debian_mirror(UBUNTU, "")


@pytest.mark.parametrize(
    ("named", "security"),
    [
        ("https://m.example/debian/", "https://m.example/debian-security"),
        (
            "https://m.example/archive/debian/20260101T000000Z",
            "https://m.example/archive/debian-security/20260101T000000Z",
        ),
        ("https://m.example/repository/apt", "https://m.example/repository/apt-security"),
    ],
)
def test_the_security_archive_lies_beside_the_named_mirror(named, security):
    mirror = debian_mirror(Mirrors(debian=named))
    assert mirror.url("pool/updates/main/c/c.deb") == f"{security}/pool/updates/main/c/c.deb"
    assert mirror.url("pool/main/c/c.deb") == f"{named.rstrip('/')}/pool/main/c/c.deb"


def test_the_index_is_pips_unless_the_bundle_names_one(tmp_path, monkeypatch, request):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://regional.example/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    pip_settings.cache_clear()
    request.addfinalizer(pip_settings.cache_clear)
    assert python_indexes(Mirrors())[-1] == "https://regional.example/simple"
    assert python_indexes(Mirrors(pypi="https://own.example/simple")) == ["https://own.example/simple"]
