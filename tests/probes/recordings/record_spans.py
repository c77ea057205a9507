"""Records the *.otlp.json.gz files here with the OpenTelemetry SDK. The programs are made up; the encoding is real.

Each has five healthy minutes before the tests' onset, and five after.
Run: python -m tests.probes.recordings.record_spans
"""

import base64
import gzip
import json
import random
from functools import cache
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from tests.support.snapshots import ONSET

HERE = Path(__file__).parent
EXPORTER = InMemorySpanExporter()
PROMPT = "You help customers of a shop. Look up the order before you answer. Keep every answer short."


@cache
def tracer(service, version):
    provider = TracerProvider(resource=Resource({"service.name": service, "service.version": version}))
    provider.add_span_processor(SimpleSpanProcessor(EXPORTER))
    return provider.get_tracer("shop")


def span(service, name, start, seconds, parent=None, kind=SpanKind.SERVER, error=None, version="1.4", attributes=()):
    begin = int((ONSET.timestamp() + start) * 1e9)
    context = parent and set_span_in_context(parent)
    made = tracer(service, version).start_span(name, context, kind, dict(attributes), start_time=begin)
    if error:
        made.set_attribute("error.type", error)
        made.set_status(StatusCode.ERROR)
    made.end(begin + int(seconds * random.uniform(1, 1.1) * 1e9))
    return made


def shop(now, fault):
    """web calls checkout, which calls payments, of which two versions run."""
    version = "1.5" if fault == "bad_version" and random.random() < 0.5 else "1.4"
    error = "500" if version == "1.5" else {"retries": "503", "throttled": "429"}.get(fault)
    tries, skew = 5 if fault == "retries" else 1, 40 * (fault == "skew")
    root = span("web", "POST /order", now, 0.03 + 0.03 * tries, error=error and "502")
    order = span("checkout", "place order", now + 0.005 + skew, 0.01 + 0.03 * tries, root, error=error and "502")
    for attempt in range(tries):
        start, status = now + 0.01 + 0.03 * attempt, {"http.response.status_code": int(error or 200)}
        call = span("checkout", "POST", start + skew, 0.025, order, SpanKind.CLIENT, error, attributes=status)
        span("payments", "POST /charge", start + 0.002, 0.02, call, error=error, version=version, attributes=status)


def agent(now, fault):
    """A support agent asks a model, then calls one tool."""
    root = span("support-agent", "invoke_agent", now, 2, attributes={"gen_ai.operation.name": "invoke_agent"})
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small-1",
        "gen_ai.system_instructions": f"Today is {ONSET:%Y-%m-%d}, ticket {random.randrange(10**5, 10**6)}. {PROMPT}",
        "gen_ai.usage.input_tokens": random.randrange(1800, 2200) * (14 if fault == "truncation" else 1),
        "gen_ai.response.finish_reasons": ["length" if fault == "truncation" else "tool_calls"],
    }
    span("support-agent", "chat small-1", now, 1.5, root, SpanKind.CLIENT, attributes=chat)
    vague = fault == "tool_description"
    tools = {
        "get_order": "Gets one order by its number.",
        "search_faq": "Searches for anything that a customer asks." if vague else "Searches the shop's policies.",
    }
    name = "search_faq" if random.random() < (0.85 if vague else 0.2) else "get_order"
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.description": tools[name]}
    error = "ValidationError" if fault == "tool_errors" and name == "get_order" else None
    span("support-agent", f"execute_tool {name}", now + 1.7, 0.1, root, SpanKind.INTERNAL, error, attributes=tool)


def record(program, fault):
    random.seed(1)
    for now in range(-300, 300, 6):
        program(now, fault if now >= 0 else None)
    request = MessageToDict(encode_spans(EXPORTER.get_finished_spans()), use_integers_for_enums=True)
    EXPORTER.clear()
    for encoded in (it for part in request["resourceSpans"] for scope in part["scopeSpans"] for it in scope["spans"]):
        for key in encoded.keys() & {
            "traceId",
            "spanId",
            "parentSpanId",
        }:  # OTLP's JSON has hex where protobuf's has base64
            encoded[key] = base64.b64decode(encoded[key]).hex()
    (HERE / f"{program.__name__}_{fault}.otlp.json.gz").write_bytes(
        gzip.compress(json.dumps(request).encode(), mtime=0)
    )


if __name__ == "__main__":
    for fault in ("healthy", "retries", "skew", "bad_version", "throttled"):
        record(shop, fault)
    for fault in ("healthy", "tool_description", "tool_errors", "truncation"):
        record(agent, fault)
