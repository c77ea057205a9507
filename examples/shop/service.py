"""What the services share: configuration that reloads, fault switches, logs, metrics and traces."""

import asyncio
import json
import logging
import ssl
import time
import tomllib
from contextlib import contextmanager

import aiohttp
from aiohttp import web
from opentelemetry import propagate
from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import SpanKind, StatusCode
from prometheus_client import Counter, Histogram, disable_created_metrics, start_http_server

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)


class CallError(Exception):
    """Another service failed, or did not answer."""


class Service:
    def __init__(self, name, folder, log_format):
        self.name, self.folder = name, folder
        self.site = json.loads((folder / "site.json").read_text())
        self.config = self._read_config()
        self.log = logging.getLogger(name)
        handler = logging.FileHandler(folder / "logs" / f"{name}.log")
        handler.setFormatter(log_format)
        self.log.addHandler(handler)
        self.log.setLevel(logging.INFO)

        sampler = ParentBasedTraceIdRatio(self.site["sampled"])
        provider = TracerProvider(sampler, Resource({"service.name": name}))
        exporter = ZipkinExporter(endpoint=self.site["zipkin"])
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=500))
        self._tracer = provider.get_tracer(name)

        disable_created_metrics()
        self._requests = Counter("http_requests", "Requests answered.", ["route", "code"])
        self._seconds = Histogram("http_request_duration_seconds", "Time to answer.", ["route"], buckets=BUCKETS)
        trust = ssl.create_default_context(cafile=folder / "ca.pem")
        self._client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust, limit=0))

    def switched(self, fault):
        return (self.folder / "faults" / fault).exists()

    @contextmanager
    def span(self, name, kind=SpanKind.INTERNAL, attributes=None, parent=None):
        with self._tracer.start_as_current_span(name, parent, kind, attributes, record_exception=False) as span:
            yield span

    async def call(self, peer, method, path, timeout, **options):
        with self.span(f"{method} {path}", SpanKind.CLIENT, {"peer.service": peer}) as span:
            propagate.inject(headers := {})
            url, limit = self.site["urls"][peer] + path, aiohttp.ClientTimeout(timeout)
            try:
                async with self._client.request(method, url, headers=headers, timeout=limit, **options) as response:
                    span.set_attribute("http.response.status_code", response.status)
                    if not response.ok:
                        raise CallError(f"{peer} answered {response.status}")
                    return await response.json()
            except TimeoutError:
                raise CallError(f"{peer} did not answer within {timeout} s") from None
            except aiohttp.ClientError as error:
                raise CallError(f"{peer}: {error}") from None

    async def serve(self, routes, *, tls=None, tick=None, access_log=None):
        """Serves for ever. Four times a second, it reloads its configuration and awaits `tick`."""
        app = web.Application(middlewares=[self._observe])
        app.add_routes([*routes, web.get("/health", self._health)])
        runner = web.AppRunner(
            app, access_log=access_log, access_log_format='%a - - %t "%r" %s %b "-" "%{User-Agent}i"'
        )
        await runner.setup()
        host, port = self.site["metrics"][self.name].split(":")
        start_http_server(int(port), host)
        await web.TCPSite(runner, host, int(self.site["urls"][self.name].rpartition(":")[2]), ssl_context=tls).start()
        while True:
            await asyncio.sleep(0.25)
            self._reload()
            if tick:
                await tick()

    def _read_config(self):
        return tomllib.loads((self.folder / "deploy" / "config" / f"{self.name}.toml").read_text())

    def _reload(self):
        before, self.config = self.config, self._read_config()
        if self.config["release"] != before["release"]:
            self.log.info("now running release %s", self.config["release"])
        elif self.config != before:
            self.log.info("configuration reloaded")

    async def _health(self, request):
        return web.json_response({"status": "ok"})

    @web.middleware
    async def _observe(self, request, handler):
        if request.path == "/health":
            return await handler(request)
        started, route = time.monotonic(), request.path
        attributes = {"http.route": route, "service.version": self.config["release"]}
        parent = propagate.extract(request.headers)
        with self.span(f"{request.method} {route}", SpanKind.SERVER, attributes, parent) as span:
            response = await handler(request)
            span.set_attribute("http.response.status_code", response.status)
            if response.status >= 500:
                span.set_status(StatusCode.ERROR, f"HTTP {response.status}")
        self._requests.labels(route, response.status).inc()
        self._seconds.labels(route).observe(time.monotonic() - started)
        return response
