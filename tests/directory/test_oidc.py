import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import rsa

from ferry.service.directory.oidc import _verified
from ferry.service.directory.person import DirectoryError
from tests.directory.company import message
from tests.directory.servers import free_port, trust


@pytest.fixture
def oidc(company, provider):
    keys = provider.register(f"{company.live.address.rstrip('/')}/")
    company.configure(oidc=keys)
    return keys


def test_the_provider_names_the_user_their_groups_and_the_admins(company, provider, oidc):
    company.configure(oidc=oidc | {"groups_claim": "realm.roles", "admin_groups": ["IT 部"]})
    provider.describe("1", preferred_username="李 四", name="李四", realm={"roles": ["/IT 部", "sales"]})
    browser, answer = company.through(provider, "1")
    me = answer.json()
    assert (me["name"], me["display_name"], me["groups"], me["admin"]) == ("李.四", "李四", ["IT 部", "sales"], True)
    browser.put("/api/files/plans.txt", content=b"mine").raise_for_status()
    session = company.service.accounts.store.token(browser.cookies["ferry_session"], "session")
    assert session.expires == pytest.approx(time.time() + 12 * 3600, abs=60)

    provider.describe("1", preferred_username="lisi", realm={"roles": "sales"})
    provider.describe("2", preferred_username="李 四")
    renamed, answer = company.through(provider, "1")
    assert (answer.json()["admin"], renamed.get("/api/files/plans.txt").content) == (False, b"mine")
    namesake, answer = company.through(provider, "2")
    assert (answer.json()["name"], namesake.get("/api/files/plans.txt").status_code) == ("李.四-2", 404)


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(company, provider, oidc):
    provider.describe("1", preferred_username="ann")
    own, other, fresh = (company.live.browser() for _ in range(3))
    answer = provider.approve(own.post("/api/oidc").json()["url"], "1")
    others_state = dict(parse_qsl(urlsplit(other.post("/api/oidc").json()["url"]).query))["state"]
    # The last has the right state for its cookie, and fails at PKCE.
    for browser, sent in ((fresh, answer), (other, answer), (other, answer | {"state": others_state})):
        assert browser.post("/api/oidc-session", json=sent).status_code == 401
    cookie = {"Cookie": f"ferry_oidc={own.cookies['ferry_oidc']}"}
    assert own.post("/api/oidc-session", json=answer).json()["name"] == "ann"
    assert fresh.post("/api/oidc-session", json=answer, headers=cookie).status_code == 401
    assert company.live.client().post("/api/oidc").status_code == 403


def test_only_a_token_that_was_signed_for_this_sign_in_counts():
    key, another = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    published = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}]}
    now = int(time.time())
    claims = {"iss": "https://sso.corp.example", "aud": "ferry", "sub": "1", "nonce": "n", "iat": now, "exp": now + 60}

    def verify(signer=key, algorithm="RS256", kid="1", **changes):
        given = {name: value for name, value in (claims | changes).items() if value is not None}
        token = jwt.encode(given, signer, algorithm, {"kid": kid})
        return _verified({"id_token": token}, published, claims["iss"], "ferry", "n")

    assert verify(iat=now + 30)["sub"] == "1"
    signatures = [
        {"signer": another},
        {"signer": None, "algorithm": "none"},
        {"signer": "s" * 32, "algorithm": "HS256"},
    ]
    contents = [{"iss": "https://other.example"}, {"aud": "other"}, {"aud": ["ferry", "other"], "azp": "other"}]
    contents += [{"nonce": "m"}, {"nonce": None}, {"exp": now - 600}, {"exp": None}, {"sub": ""}, {"kid": "2"}]
    for wrong in signatures + contents:
        with pytest.raises(DirectoryError):
            verify(**wrong)


def test_a_local_account_is_the_providers_only_once_an_admin_hands_it_over(company, provider, oidc):
    local = company.live.person()
    for subject, name in (("1", local.name), ("2", "Admin"), ("3", local.name)):
        provider.describe(subject, preferred_username=name)
    assert [company.through(provider, subject)[1].status_code for subject in "12"] == [409, 409]
    company.root.put(f"/api/users/{local.name}/source", json={"source": "oidc"}).raise_for_status()
    assert company.live.browser().post("/api/setup/account", json={"token": local.token}).status_code == 403
    assert [company.through(provider, subject)[1].json()["name"] for subject in "13"] == [local.name, f"{local.name}-2"]


def test_keys_stop_after_days_without_a_sign_in_unless_the_provider_is_down(company, provider, oidc):
    company.configure(oidc=oidc | {"user_groups": ["staff"]})
    provider.describe("1", preferred_username="ann", groups=["staff"])
    key = company.key_of(company.through(provider, "1")[0])
    company.last_seen("ann", days_ago=8)
    provider.down = True
    assert (company.sync().json()["changed"], key.get("/api/keys").status_code) == ([], 200)
    provider.down = False
    assert company.sync().json()["changed"] == ["ann"]
    assert "has not signed in for too long" in message(key.get("/api/keys"))
    company.through(provider, "1")
    assert key.get("/api/keys").status_code == 200

    provider.describe("1", preferred_username="ann", groups=[])
    assert company.through(provider, "1")[1].status_code == 403
    assert "none of the groups" in message(key.get("/api/keys"))


def test_the_doctor_tells_the_faults_apart(company, provider, oidc, caplog):
    def finding(**keys):
        company.configure(oidc=oidc | keys)
        return " ".join(company.findings()["oidc"])

    assert finding().startswith("ok It knows the client")
    assert "does not answer" in finding(issuer=f"https://127.0.0.1:{free_port()}")
    assert "answered 404" in finding(issuer=f"{provider.issuer}/realms/other")
    assert "refused the client" in finding(client_secret="wrong")
    assert "needs [ldap]" in finding(in_ldap=True)

    company.configure(oidc=oidc | {"name_claim": "upn"})
    provider.describe("1", preferred_username="ann")
    assert company.through(provider, "1")[1].status_code == 503
    assert "no claim upn" in caplog.text
    trust(company.live.site, trustme.CA())
    assert "is not trusted" in finding()


def test_a_slip_in_user_groups_is_undone_by_mending_it(company, provider, oidc):
    company.configure(oidc=oidc | {"user_groups": ["研发部"]})
    provider.describe("1", preferred_username="ann", groups=["研发部"])
    key = company.key_of(company.through(provider, "1")[0])
    for groups, status in ((["研发"], 403), (["研发部"], 200)):
        company.configure(oidc=oidc | {"user_groups": groups})
        company.sync()
        assert key.get("/api/keys").status_code == status
