import pytest

from tests.directory.company import company_in
from tests.directory.provider import OidcProvider
from tests.directory.servers import OpenLdap, Samba


@pytest.fixture(scope="package")
def slapd(tmp_path_factory):
    with OpenLdap(tmp_path_factory.mktemp("slapd")).serving() as server:
        yield server


@pytest.fixture(scope="package")
def samba(tmp_path_factory):
    with Samba(tmp_path_factory.mktemp("samba")).serving() as server:
        yield server


@pytest.fixture(params=["slapd", "samba"])
def ldap(request):
    """Each in turn. They last for all of these tests, so each test has people of its own."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def provider():
    with OidcProvider().serving() as running:
        yield running


@pytest.fixture
def company(tmp_path, image):
    with company_in(tmp_path / "site", image) as running:
        yield running
