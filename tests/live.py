"""A service that listens, in a thread of the test's process, and people to use it."""

import itertools
import json
import os
from contextlib import ExitStack, contextmanager

import httpx
from anyio.from_thread import start_blocking_portal

from ferry.release.host.socket import request
from ferry.service.wiring import open_service
from ferry.web.serve import listening
from tests.scripted_model import ScriptedModel
from tests.sites import Site
from tests.talking import with_counting_funcs

PASSWORD = "correct horse battery"
_numbers = itertools.count(1)


class Live:
    def __init__(self, site, model, service, address, stack, on_loop):
        self.site, self.model, self.service, self.address, self._stack = site, model, service, address, stack
        self.on_loop = on_loop  # Calls a function, or awaits one, in the service's own thread.

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        options = {"base_url": self.address, "verify": False, "trust_env": False, "timeout": 60} | options
        return self._stack.enter_context(httpx.Client(headers=headers | options.pop("headers", {}), **options))

    def browser(self, **options):
        return self.client(headers={"X-Requested-With": "ferry", **options.pop("headers", {})}, **options)

    def operator(self, method, path, body=None):
        return request(self.site.layout, method, path, body)

    def person(self, *, admin=False, groups=()):
        """A new user's client, which also has their `name`, `key` and setup `token`."""
        name = f"user{next(_numbers)}"
        link = self.operator("POST", "/api/users", {"name": name, "admin": admin, "groups": groups})["link"]
        key = self.operator("POST", "/api/keys", {"user": name})["key"]
        client = self.client(key)
        client.name, client.key, client.token = name, key, link.rpartition("/")[2]
        return client

    def ferry(self, *arguments, key=None, **options):
        return self.site.ferry(*arguments, env=os.environ | {"FERRY_KEY": key or ""}, **options)

    def ferry_json(self, *arguments, status=0, **options):
        done = self.ferry(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)


@contextmanager
def running(site, model=None):
    with start_blocking_portal() as portal, ExitStack() as stack:
        service = stack.enter_context(portal.wrap_async_context_manager(open_service(site.layout)))
        address = stack.enter_context(portal.wrap_async_context_manager(listening(service)))
        yield Live(site, model, service, address, stack, portal.call)


@contextmanager
def shared_service(folder, image, settings=""):
    """One service for many tests, with the funcs of `tests.talking`. Tests keep apart by using new people."""
    with ScriptedModel() as model:
        site = Site(folder, image)
        site.use(model)
        with_counting_funcs(site, settings=settings)
        with running(site, model) as live:
            yield live


def send(client, text, conversation=None, files=()):
    """Start a task, and return its conversation's route."""
    route = conversation or f"/api/conversations/{client.post('/api/conversations').json()['id']}"
    client.post(f"{route}/messages", json={"text": text, "files": list(files)}).raise_for_status()
    return route


def outcome(client, route):
    return client.get(f"{route}/report", params={"wait": True}).raise_for_status().json()
