"""The figures at /metrics. Any key may read them, so only an admin's have a label that names anyone."""

import time
from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ferry.service.usage import Ledger
from ferry.service.wiring import Service

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


def registry_of(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ServiceFigures(service))
    return registry


class UsageFigures(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        for by in ("user", "group", "model"):
            requests = CounterMetricFamily(f"ferry_usage_{by}_requests", f"Sent to models, by {by}.", labels=[by])
            failures = CounterMetricFamily(f"ferry_usage_{by}_failures", "Those with no whole reply.", labels=[by])
            tokens = CounterMetricFamily(f"ferry_usage_{by}_tokens", f"Tokens, by {by}.", labels=[by, "kind"])
            for (kind, name), figures in self._ledger.since_start.items():
                if kind == by:
                    requests.add_metric([name], figures["requests"])
                    failures.add_metric([name], figures["failed"])
                    for part in ("prompt", "completion"):
                        tokens.add_metric([name, part], figures[f"{part}_tokens"])
            yield from (requests, failures, tokens)
        today = GaugeMetricFamily("ferry_usage_today_tokens", "Since the site's midnight.", labels=["user"])
        for user, spent in self._ledger.spent_today().items():
            today.add_metric([user], spent)
        yield today


class _ServiceFigures(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, bundle = self._service, self._service.settings.bundle
        release = GaugeMetricFamily("ferry_release_info", "The release that runs.", labels=["bundle", "version"])
        release.add_metric([bundle.name, bundle.version], 1)
        yield release
        yield GaugeMetricFamily("ferry_ready", "1 where /readyz answers 200.", int(service.ready))
        yield GaugeMetricFamily("ferry_tasks_running", "Tasks at work.", len(service.tasks))
        yield GaugeMetricFamily("ferry_sandboxes_live", "Sandboxes that run.", service.sandboxes.status()["live"])

        servers = GaugeMetricFamily("ferry_servers", "MCP servers, by state.", labels=["state"])
        for state, count in Tally(server["state"] for server in service.servers.status()).items():
            servers.add_metric([state], count)
        yield servers

        entries = CounterMetricFamily(
            "ferry_audit_entries", "Calls, decisions, sign-ins and changes.", labels=["action", "outcome"]
        )
        for labels, count in service.audit.counts.items():
            entries.add_metric(labels, count)
        yield entries
        yield from self._models()

    def _models(self) -> Iterator[Metric]:
        gateway = self._service.gateway.status()
        models = {f"upstream-{number}": each for number, each in enumerate(gateway["upstreams"], 1)}
        models |= {"local": gateway["model"]} if gateway["model"] else {}
        up = GaugeMetricFamily("ferry_model_up", "1 where the model can answer.", labels=["model"])
        requests = GaugeMetricFamily("ferry_model_requests", "Running, or in the queue.", labels=["model", "state"])
        for name, model in models.items():
            up.add_metric([name], int(model["state"] == "ready"))
            for state in ("running", "waiting"):
                requests.add_metric([name, state], model[state])
        yield from (up, requests)


class MeasureRequests:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._answered = Counter(
            "ferry_http_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "ferry_http_response_seconds", "Time until the answer began.", ["method", "route"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        def count(status: int) -> None:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "name", None) or "other"
            self._answered.labels(method, route, status).inc()
            self._seconds.labels(method, route).observe(time.monotonic() - began)

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                count(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, send_and_count)
        except Exception:
            count(500)
            raise
