"""Each team has its own idea of a log line."""

import json
import logging
import time
from datetime import UTC, datetime

from opentelemetry import trace


def fields(record):
    span = trace.get_current_span().get_span_context()
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "msg": record.getMessage(),
        **getattr(record, "fields", {}),
        **({"trace_id": trace.format_trace_id(span.trace_id)} if span.trace_flags.sampled else {}),
    }


class JsonLines(logging.Formatter):
    def format(self, record):
        return json.dumps(fields(record))


class Logfmt(logging.Formatter):
    def format(self, record):
        pairs = fields(record).items()
        return " ".join(f"{key}={json.dumps(value) if ' ' in str(value) else value}" for key, value in pairs)


class Plain(logging.Formatter):
    converter = time.gmtime

    def __init__(self):
        super().__init__("%(asctime)s %(levelname)s [%(name)s] %(message)s")
