"""A running service whose company settings a test can change, as a reload does."""

import itertools
import json
import time
from contextlib import contextmanager
from dataclasses import replace

from ferry.release.host.site_files import for_reload
from ferry.service.directory.checks import check_directory
from tests.directory.servers import PASSWORD, SERVICE_PASSWORD, trust
from tests.live import running
from tests.scripted_model import ScriptedModel
from tests.sites import Site
from tests.talking import PERMISSIONS, with_counting_funcs

_hosts = itertools.count()


class Company:
    def __init__(self, live):
        self.live, self.service = live, live.service
        self.root = live.client(live.operator("POST", "/api/keys", {"user": "admin"})["key"])

    def configure(self, **tables):
        self.live.site.settings(toml(**tables))
        self.live.operator("POST", "/api/reload", for_reload(self.live.site.layout, print))

    def try_password(self, name, password=PASSWORD):
        """Each try is from an address of its own, so that one test's failures slow no other."""
        browser = self.live.browser(headers={"X-Forwarded-For": f"2001:db8::{next(_hosts):x}"})
        return browser, browser.post("/api/session", json={"name": name, "password": password})

    def sign_in(self, name, password=PASSWORD):
        browser, answer = self.try_password(name, password)
        assert answer.status_code == 200, answer.text
        browser.me = answer.json()
        return browser

    def through(self, provider, subject):
        """Sign in as the console does."""
        browser = self.live.browser()
        answer = provider.approve(browser.post("/api/oidc").raise_for_status().json()["url"], subject)
        return browser, browser.post("/api/oidc-session", json=answer)

    def last_seen(self, name, days_ago):
        accounts = self.service.accounts
        self.live.on_loop(accounts.store.save, replace(accounts.user(name), confirmed=time.time() - days_ago * 86_400))

    def key_of(self, browser, **limits):
        return self.live.client(browser.post("/api/keys", json=limits).raise_for_status().json()["key"])

    def sync(self, **options):
        return self.root.post("/api/directory/sync", json=options)

    def user(self, name):
        return next(user for user in self.root.get("/api/users").json() if user["name"] == name)

    def findings(self):
        """What the doctor says of the directories, by check."""
        results = self.live.on_loop(check_directory, self.service.directory)
        return {result.name: (result.status, result.detail) for result in results}


@contextmanager
def company_in(folder, image, service=""):
    with ScriptedModel() as model:
        site = Site(folder, image)
        site.use(model)
        with_counting_funcs(site)
        site.bundle(PERMISSIONS)
        site.bundle(f'[service]\nport = 0\ntrusted_proxies = ["127.0.0.1"]\n{service}')
        site.secrets(LDAP_PASSWORD=SERVICE_PASSWORD)
        trust(site)
        with running(site, model) as live:
            yield Company(live)


def toml(**tables):
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
        for name, keys in tables.items()
    )


def message(answer):
    return answer.json()["error"]["message"]
