"""Records the demo's incident from the running shop: `python -m examples.record`. It takes six minutes.

billing's pool is cut from 50 to 5. A release of checkout goes out just before, brings a new warning, takes the blame
and is rolled back. inventory logs the error that it has always logged.
"""

import csv
import gzip
import json
import math
import shutil
import tempfile
import time
import urllib.parse
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

from examples.shop.site import SERVICES, running_shop
from inquest.examples import EVIDENCE

WARM_UP = 15
STEP = 5
# Seconds of waiting, then a change: its kind, the service, the old text, the new text and the message.
SCRIPT = [
    (170, "deploy", "checkout", "2.13.2", "2.14.0", "Release checkout 2.14.0: new pricing engine"),
    (25, "config", "billing", "pool_size = 50", "pool_size = 5", "Tidy up database settings"),
    (70, "rollback", "checkout", "2.14.0", "2.13.2", "Roll back checkout to 2.13.2"),
]
AFTERMATH = 80
REQUESTS = "sum by (job) (rate(http_requests_total{}[10s]))"
QUANTILE = "histogram_quantile({}, sum by (job, le) (rate(http_request_duration_seconds_bucket[10s])))"
METRICS = {
    "requests_per_second": REQUESTS.format(""),
    "error_ratio": "({} or 0 * {all}) / {all}".format(REQUESTS.format('{code=~"5.."}'), all=REQUESTS.format("")),
    "latency_p50_seconds": QUANTILE.format(0.5),
    "latency_p95_seconds": QUANTILE.format(0.95),
    "cpu_cores": "rate(process_cpu_seconds_total[10s])",
    "memory_bytes": "process_resident_memory_bytes",
    **{name: name for name in ("db_pool_max_connections", "db_pool_active_connections", "db_pool_waiting_requests")},
}
LOGS = {
    "frontend": "frontend.log",
    "checkout": "checkout.jsonl",
    "inventory": "inventory.log",
    "billing": "billing.log",
}


def get(url, **query):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}?{urllib.parse.urlencode(query)}") as response:
        return json.load(response)["data"]


def stamp(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def play(site):
    """Yields each change as a deployment tool would list it."""
    for seconds, kind, service, old, new, message in SCRIPT:
        time.sleep(seconds)
        at = time.time()
        site.change(service, old, new, message)
        diff = site.git("show", "--format=")
        yield {"time": stamp(at), "service": service, "kind": kind, "summary": message, "diff": diff}
    time.sleep(AFTERMATH)


def metric_rows(site, start, end):
    for name, query in METRICS.items():
        found = get(f"{site.prometheus}/api/v1/query_range", query=query, start=start, end=end, step=STEP)
        for series in found["result"]:
            for at, value in series["values"]:
                if math.isfinite(float(value)):
                    yield stamp(at), series["metric"]["job"], name, f"{round(float(value), 4):.12g}"


def export(site, changes, logs, start, end):
    shutil.rmtree(EVIDENCE, ignore_errors=True)
    EVIDENCE.mkdir()
    (EVIDENCE / "changes.json").write_text(json.dumps(changes, indent=2) + "\n")
    with (EVIDENCE / "metrics.csv").open("w", newline="") as file:
        rows = [("timestamp", "service", "metric", "value"), *sorted(metric_rows(site, start, end))]
        csv.writer(file, lineterminator="\n").writerows(rows)
    window = {"start": start * 10**6, "end": end * 10**6}
    traces = get(f"{site.jaeger.url}/api/traces", service="frontend", limit=10_000, **window)
    files = {"traces.json": json.dumps({"data": traces}, separators=(",", ":")).encode()}
    files |= {LOGS[name]: logs[name] for name in SERVICES}
    for name, content in files.items():
        (EVIDENCE / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def main():
    with tempfile.TemporaryDirectory() as folder, running_shop(Path(folder), sampled=0.15) as site:
        time.sleep(WARM_UP)
        files = {name: site.folder / "logs" / f"{name}.log" for name in SERVICES}
        start, warm = int(time.time()), {name: file.stat().st_size for name, file in files.items()}
        changes = list(play(site))
        end, logs = int(time.time()), {name: file.read_bytes()[warm[name] :] for name, file in files.items()}
        time.sleep(10)  # for the last traces to end and arrive
        export(site, changes, logs, start, end)


if __name__ == "__main__":
    main()
