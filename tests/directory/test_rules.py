"""What needs no server."""

import subprocess
import sys
from dataclasses import replace

import pytest
from pydantic import ValidationError

from ferry.service.directory.caution import mass_loss
from ferry.service.names import user_name_for, valid_name
from ferry.settings.directory import LdapSettings, OidcSettings
from ferry.store.accounts import User

LDAP = {"url": "ldaps://dc.corp.example", "user": "ferry@corp.example", "password": "${NOT_SET}"}


@pytest.mark.parametrize(
    ("of", "losing", "loss", "held"),
    [
        (1, 1, {"barred": "gone"}, 0),
        (300, 100, {"barred": "gone"}, 0),
        (300, 200, {"barred": "gone"}, 200),
        (8, 5, {"barred": "groups"}, 5),
        (8, 8, {"groups": ()}, 8),
        (8, 8, {"groups": ("a",)}, 0),
        (8, 8, {"barred": "disabled", "groups": ()}, 0),
        (8, 8, {"barred": "absent"}, 0),
    ],
)
def test_a_loss_is_held_when_it_looks_like_an_accident(of, losing, loss, held):
    users = [User(f"user{number}", False, ("a", "b"), None, 0, "ldap") for number in range(of)]
    changes = [(user, replace(user, **loss) if number < losing else user) for number, user in enumerate(users)]
    assert len(mass_loss(changes)) == held


@pytest.mark.parametrize(
    ("there", "here"),
    [
        ("CORP\\ann", "ann"),
        ("o'brien", "o.brien"),
        ("../x", "x"),
        ("_check-1", "check-1"),
        ("买买提·艾力", "买买提.艾力"),
    ],
)
def test_any_name_of_a_directory_gives_a_valid_one(there, here):
    assert valid_name("user", user_name_for(there)) == here


@pytest.mark.parametrize(
    "wrong",
    [
        *({"url": url} for url in ("dc.corp.example", "ldaps://dc:x", "ldap://dc/dc=corp", [])),
        *({"filter": text} for text in ("uid=*", "(uid={name})", "(&(a=b)")),
        *({"password": ""}, {"name_attribute": "uid=*)(x"}),
    ],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        LdapSettings(**LDAP | wrong)


def test_a_provider_is_reached_over_tls():
    with pytest.raises(ValidationError, match="https"):
        OidcSettings(issuer="http://sso.corp.example", client_id="ferry")


def test_a_missing_secret_switches_the_directory_off_and_not_the_service(company):
    company.configure(ldap=LDAP)
    assert company.live.client().get("/api/sign-in").json() == {"ldap": False, "oidc": None}
    assert "ldap is off because ${NOT_SET} is not set" in company.root.get("/api/status").json()["warnings"][0]


def test_a_site_without_a_directory_does_not_load_its_library():
    code = "import sys, ferry.web.serve, ferry.web.app; print({'ldap3', 'pyasn1', 'jwt'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
