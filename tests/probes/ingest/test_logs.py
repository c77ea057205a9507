from pathlib import Path

import pytest

from tests.support.ingest import ingest


def samples():
    for name in ("text", "structured"):
        for block in Path(__file__).with_name(f"{name}_logs.txt").read_text().split("\n== ")[1:]:
            label, *lines = block.replace("⇥", "\t").rstrip("\n").split("\n")
            text = "".join(f"{line}\n" for line in lines if not line.startswith("=> "))
            yield f"{name}: {label}", (text, [line[3:].split(" | ", 1) for line in lines if line.startswith("=> ")])


SAMPLES = dict(samples())


@pytest.fixture(scope="module")
def formats():
    return ingest({f"{label}/app.log": text for label, (text, _) in SAMPLES.items()})


@pytest.mark.parametrize("label", ["structured: azure monitor", "structured: elasticsearch hits", "text: spring boot"])
def test_joined_files_read_as_each_does_alone(formats, label):
    columns = ("ts", "level", "component", "message")
    alone = formats.rows("logs", *columns, source=f"{label}/app.log")
    assert ingest({"app.log": SAMPLES[label][0] * 150}).rows("logs", *columns) == alone * 150


@pytest.mark.parametrize("label", SAMPLES)
def test_a_format_gives_its_time_level_service_and_message(formats, label):
    rows = formats.rows("logs", "ts", "level", "component", "message", source=f"{label}/app.log")
    expected = SAMPLES[label][1]
    clocks = [f"{ts:%T.%f}"[:-3].removesuffix(".000") if ts else "-" for ts, *_ in rows]
    assert [f"{clock} {row[1] or '-'} {row[2]}" for clock, row in zip(clocks, rows, strict=True)] == [
        head for head, _ in expected
    ]
    assert {(ts.month, ts.day) for ts, *_ in rows if ts} <= {(3, 14)}
    for (*_, message), (_, text) in zip(rows, expected, strict=True):
        assert text in message
