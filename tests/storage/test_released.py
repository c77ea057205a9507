"""A database of each released schema version opens whole, with its snapshots."""

import json
import tarfile

import pytest

from inquest.storage.schema import MIGRATIONS
from tests.support.command_line import inquest as inquest
from tests.support.released import FIXTURES


def as_of(old, new):
    """The new value, without the fields that were added since the old one."""
    if isinstance(old, dict):
        return {name: as_of(old[name], new[name]) for name in old}
    return [as_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("version", sorted(script.stem for script in MIGRATIONS.glob("*.sql")))
def test_it_opens_whole(inquest, tmp_path, monkeypatch, version):
    with tarfile.open(FIXTURES / f"{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("INQUEST_DB", str(tmp_path / "inquest.db"))
    expected = json.loads((tmp_path / "expected.json").read_text())

    assert len(inquest("list", "--json").json) == 3
    assert as_of(expected["audit"], list(map(json.loads, inquest("audit").out.splitlines()))) == expected["audit"]
    for packet in expected["packets"]:
        assert as_of(packet, inquest("show", packet["id"], "--json").json) == packet
        assert packet["id"] in inquest("todo").out or not packet["next_probes"]
        assert "data:image/png" in inquest("export", packet["id"], "--html").out

    assert inquest("resume", expected["waiting"]).status == 0
    resumed = inquest("show", expected["waiting"], "--json").json
    assert (resumed["status"], resumed["suspects"][0]["name"]) == ("resolved", "payment")
    assert [line.split(":")[0] for line in resumed["autopsy"]["similar"]].count(expected["packets"][0]["id"]) == 1
