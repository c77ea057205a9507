"""What every test server is held to."""

import socket
import sys
from ipaddress import ip_address

import pytest

from tests.support import servers

LISTENER = """
import socket, sys, time
tcp, udp = socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.2", 0))
tcp.bind(("127.0.0.1", int(sys.argv[1])))
tcp.listen()
time.sleep(600)
"""


def listener():
    port = int(servers.port(*servers.addresses(1)))

    def ready():
        with socket.socket() as probe:
            return probe.connect_ex((servers.LOOPBACK, port)) == 0

    return servers.running([sys.executable, "-c", LISTENER, port], ready)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_port_of_a_server_is_seen():
    with listener() as process:
        assert sorted(map(str, servers.listening(process.pid))) == ["127.0.0.1", "127.0.0.2"]


def test_a_server_that_listens_beyond_loopback_is_stopped(monkeypatch):
    monkeypatch.setattr(servers, "listening", lambda pid: [ip_address("::")])
    with pytest.raises(RuntimeError, match="listens on ::"), listener():
        pass


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_server_skips_visibly_and_fails_in_ci(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match=r"no-such-server not installed: run \.ci/install-servers"):
        servers.needs("no-such-server")
