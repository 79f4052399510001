import pytest

from ferry.sandbox.rules import PROXY, Rules
from ferry.settings.tools import Grants


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("wiki.corp.example", "wiki.corp.example", 8443, True),
        ("wiki.corp.example", "WIKI.corp.example.", 80, True),
        ("wiki.corp.example", "wiki.corp.example.other.example", 80, False),
        ("wiki.corp.example:443", "wiki.corp.example", 80, False),
        ("*.corp.example", "a.b.corp.example", 80, True),
        ("*.corp.example", "corp.example", 80, False),
        ("*.corp.example", "notcorp.example", 80, False),
        ("10.1.2.3:8080", "10.1.2.3", 8080, True),
        ("10.1.2.3:8080", "10.1.2.30", 8080, False),
        ("10.1.0.0/16:3306", "10.1.9.9", 3306, True),
        ("10.1.0.0/16", "10.2.0.1", 80, False),
        ("10.1.0.0/16", "10.1.0.1.other.example", 80, False),
        ("10.1.*", "10.1.2.3", 80, True),
        ("10.1.*", "10.1.other.example", 80, False),
        ("[fd00::1]:80", "fd00:0::1", 80, True),
        ("fd00::1", "fd00::1", 5, True),
        ("localhost:5", "127.0.0.1", 5, True),
        ("127.0.0.1:5", "localhost", 5, True),
        ("知识.example", "xn--k7y073b.example", 80, True),
        ("*", "10.0.0.1", 1, True),
        ("*:443", "anything.example", 80, False),
    ],
)
def test_what_an_entry_grants(entry, host, port, allowed):
    assert Rules(Grants(network=[entry]).network).allows(host, port) == allowed


@pytest.mark.parametrize("entry", ["https://a.example", "a.example/path", "a:70000", "a:0", "a:b", "a b", "", "a..b"])
def test_an_entry_that_could_match_nothing_is_refused_with_examples(entry):
    with pytest.raises(ValueError, match="Write it like"):
        Grants(network=[entry])


def test_only_granted_places_are_listened_on():
    rules = Rules(["db.corp.example:3306", "10.1.2.3:8080", "*.corp.example", "10.1.2.3:443"])
    stand_in = rules.stand_in("db.corp.example")
    assert rules.host_at(stand_in) == "db.corp.example"
    assert set(rules.listeners()) == {PROXY, (stand_in, 3306), ("10.1.2.3", 8080), ("0.0.0.0", 80), ("0.0.0.0", 443)}
