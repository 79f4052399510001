import pytest

from ferry.settings.changes import reloadable
from ferry.settings.load import Settings

HR = {"path": "/data/hr", "to": ["funcs"], "groups": ["hr"]}
TLS = {"tls_certificate": "/a", "tls_key": "/a"}


def settings(**tables):
    return Settings(bundle={"name": "b", "version": "1"}, **tables)


@pytest.mark.parametrize(
    ("started", "wanted", "held_back"),
    [
        ({}, {"service": {"port": 1, "max_upload_mb": 5}}, ["service.port"]),
        ({"model": {}}, {"model": {"context": 4096}}, ["model.context"]),
        ({}, {"service": TLS}, ["service.tls_certificate", "service.tls_key"]),
        ({"service": TLS}, {"service": TLS | {"tls_key": "/b"}}, []),
        ({}, {"folders": {"hr": HR}}, ["folders.hr"]),
        ({"folders": {"hr": HR}}, {}, []),
        ({"folders": {"hr": HR}}, {"folders": {"hr": HR | {"groups": [], "description": "Rules"}}}, []),
        ({"folders": {"hr": HR}}, {"folders": {"hr": HR | {"access": "write"}}}, ["folders.hr.access"]),
        ({"folders": {"hr": HR | {"access": "write"}}}, {"folders": {"hr": HR}}, []),
        (
            {"folders": {"hr": HR}},
            {"folders": {"hr": HR | {"path": "/b", "groups": []}}},
            ["folders.hr.path", "folders.hr.groups"],
        ),
    ],
)
def test_what_waits_for_a_restart(started, wanted, held_back):
    assert list(reloadable(settings(**started), settings(**wanted)).held_back) == held_back


def test_an_indexed_folder_that_is_removed_is_closed_at_once():
    taken = reloadable(settings(folders={"hr": HR | {"index": True}}), settings())
    assert (taken.settings.folders["hr"].to, taken.held_back) == ((), ("folders.hr",))
