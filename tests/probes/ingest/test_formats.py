import json
from datetime import timedelta

import pytest

from tests.support.formats import CALLS, FILES, GRAPHS, METRICS, NOON, PRINTED, SPANS, TRACE
from tests.support.ingest import ingest


@pytest.fixture(scope="module")
def read():
    """No file has an extension, so only its content tells its format."""
    return ingest(FILES)


@pytest.mark.parametrize("name", METRICS)
def test_metrics(read, name):
    rows = read.rows("metrics", "component", "name", "ts", "value", source=f"m {name}")
    assert sorted(row[1:] for row in rows if row[0] == "cart") == [
        ("latency", NOON, 1.5),
        ("latency", NOON + timedelta(minutes=1), 1200.25),
    ]
    assert read.file(f"m {name}").read_as.startswith("metrics")
    assert read.file(f"m {name}").skipped == 0


@pytest.mark.parametrize("name", SPANS)
def test_spans(read, name):
    columns = ("ts", "trace_id", "span_id", "parent_id", "component", "operation", "duration_ms", "error")
    assert read.rows("spans", *columns, source=f"s {name}") == [
        (NOON, TRACE, "b2", "a1", "cart", "GET /cart", 250, True)
    ]


@pytest.mark.parametrize("name", GRAPHS)
def test_call_graphs(read, name):
    assert sorted(read.rows("edges", "caller", "callee", source=f"g {name}")) == [("cart", "db"), ("web", "cart")]


@pytest.mark.parametrize("name", PRINTED)
def test_tables(read, name):
    assert list(map(json.loads, read.rows("records", "data", source=f"p {name}"))) == [
        {"name": "cart", "state": "idle in transaction", "age": "2d"},
        {"name": "pay", "state": "up", "age": "9h"},
    ]


@pytest.mark.parametrize("name", CALLS)
def test_calls(read, name):
    invite, busy, *media = map(json.loads, read.rows("records", "data", source=f"c {name}"))
    assert (invite["method"], invite["call_id"], invite["src"]) == ("INVITE", "c1", "10.0.0.1:5060")
    assert invite["sdp"].endswith("m=audio 4000 RTP/AVP 0")
    assert (busy["status"], busy["call_id"], busy["cseq_method"]) == (486, "c1", "INVITE")
    assert [it["packets"] for it in media] == ([] if name == "text" else [3])
    assert set(read.rows("records", "ts", source=f"c {name}")) == {NOON}


def test_changes(read):
    [(*change, detail)] = read.rows("changes", "ts", "component", "kind", "summary", "detail", source="o diff")
    assert change == [NOON, "cart", "config", "Tidy up (cart/pool.toml)"]
    assert "-size = 50\n+size = 5" in detail
    assert read.rows("changes", "component", "kind", "summary", source="o deploys") == [
        ("cart", "deploy", "deploy: version v2"),
        ("cart", "rollback", "rollback: version v1"),
    ]


@pytest.mark.parametrize(
    ("source", "rows", "skipped", "reason"),
    [
        ("o torn", 7, 2, "torn or have no readable time"),
        ("o torn quote", 5, 0, "torn inside quotes"),
        ("o torn json", 2, 1, "before the tear"),
        ("o torn json lines", 3, 0, "torn lines of JSON: 1"),
        ("o dirty", 7, 0, "not numbers, and are left out: 1"),
        ("o ambiguous", 2, 0, "1.200 are ambiguous, read as having thousands"),
        ("o invalid json", 1, 0, "not valid"),
        ("o odd jaeger", 1, 0, "resembles spans (Jaeger JSON)"),
        ("c pcap", 3, 1, "neither SIP nor RTP"),
    ],
)
def test_skipped_rows_are_counted_with_the_reason(read, source, rows, skipped, reason):
    assert (read.file(source).rows, read.file(source).skipped) == (rows, skipped)
    assert reason in read.file(source).note


def test_counters_become_rates(read):
    assert read.rows("metrics", "name", "value", source="o counter") == [("requests_total rate", 10)] * 2


def test_documents_and_alerts_know_their_service(read):
    assert read.rows("records", "component", "kind", source="o manifest") == [("cart", "document")]
    assert read.rows("records", "component", "kind", "ts", source="o alerts") == [("cart", "alert", NOON)]


def test_what_is_not_understood_is_kept_as_text(read):
    assert read.rows("logs", "message", source="o prose") == FILES["o prose"].splitlines()
    assert read.rows("logs", "level", "message", source="o java") == [("ERROR", FILES["o java"].rstrip())]
    assert not read.loaded.gaps
