"""Records the *.pcap.gz files here: SIPp calls on loopback, captured by tcpdump (which needs root).

In each, four healthy calls come before six that show the fault. Run: python -m tests.probes.recordings.record_calls
"""

import gzip
import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
CALLER, CALLEE = "127.0.0.2", "127.0.0.3"
BACK = "[last_Via:]\n[last_From:]\n[last_To:]{tag}\n[last_Call-ID:]\n[last_CSeq:]\n"
FAULTS = {
    "healthy": {},
    "unavailable": {"refusal": "503 Service Unavailable"},
    "not_acceptable": {"refusal": "488 Not Acceptable Here"},
    "missing_ack": {"ack": False},
    "slow_setup": {"delay": 3500},
    "wrong_codec": {"codec": "8"},
    "wrong_address": {"address": "127.0.0.9"},
    "one_way": {"echo": False},
}


def send(head, sdp="", attributes=""):
    body = "Content-Type: application/sdp\n" * bool(sdp) + f"Content-Length: [len]\n\n{sdp}"
    return f"<send {attributes}><![CDATA[\n{head}{body}\n]]></send>"


def audio(address, port, codec):
    return f"v=0\no=- 1 1 IN IP4 {address}\ns=-\nc=IN IP4 {address}\nt=0 0\nm=audio {port} RTP/AVP {codec}\n"


def request(method, number):
    return (
        f"{method} sip:desk@[remote_ip]:[remote_port] SIP/2.0\n"
        "Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]\n"
        "From: <sip:phone@[local_ip]>;tag=[call_number]\nTo: <sip:desk@[remote_ip]>[peer_tag_param]\n"
        f"Call-ID: [call_id]\nCSeq: {number} {method}\nContact: <sip:phone@[local_ip]:[local_port]>\nMax-Forwards: 70\n"
    )


def scenarios(port, refusal=None, ack=True, delay=50, codec="0", address=CALLEE, echo=True):
    """What the caller does, and what the callee does."""
    reply = BACK.format(tag=";tag=desk[call_number]") + "Contact: <sip:desk@[local_ip]:[local_port]>\n"
    caller = [send(request("INVITE", 1), audio(CALLER, "[rtpstream_audio_port]", "0")), '<recv response="100"/>']
    callee = ['<recv request="INVITE"/>', send("SIP/2.0 100 Trying\n" + reply), f'<pause milliseconds="{delay}"/>']
    if refusal:
        caller += [f'<recv response="{refusal[:3]}"/>', send(request("ACK", 1))]
        return caller, [*callee, send(f"SIP/2.0 {refusal}\n{reply}"), '<recv request="ACK"/>']
    caller += ['<recv response="180"/>', '<recv response="200"/>']
    callee += [send("SIP/2.0 180 Ringing\n" + reply)]
    callee += [send("SIP/2.0 200 OK\n" + reply, audio(address, port, codec), 'retrans="500"')]
    if not ack:
        return [*caller, '<pause milliseconds="2200"/>'], [*callee, '<recv request="ACK" timeout="2000"/>']
    caller += [send(request("ACK", 1)), '<nop><action><exec rtp_stream="silence.ul,1,0"/></action></nop>']
    caller += ['<pause milliseconds="400"/>', send(request("BYE", 2)), '<recv response="200"/>']
    return caller, [
        *callee,
        '<recv request="ACK"/>',
        '<recv request="BYE"/>',
        send("SIP/2.0 200 OK\n" + BACK.format(tag="")),
    ]


def place_calls(folder, calls, port, fault):
    for name, steps in zip(("caller", "callee"), scenarios(port, **fault), strict=True):
        (folder / f"{name}.xml").write_text(
            f'<?xml version="1.0"?>\n<scenario name="{name}">{"".join(steps)}</scenario>'
        )
    common = ["-m", str(calls), "-nostdin", "-timeout", "20", "-p", "15060", "-ci", "127.0.0.1"]
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL}
    echo = ["-rtp_echo"] * fault.get("echo", True)
    callee = ["sipp", "-sf", "callee.xml", "-i", CALLEE, "-mi", CALLEE, "-mp", str(port), *echo, *common]
    with subprocess.Popen(callee, **quiet):
        time.sleep(0.5)
        caller = ["sipp", f"{CALLEE}:15060", "-sf", "caller.xml", "-i", CALLER, "-mi", CALLER, "-mp", str(port + 100)]
        subprocess.run([*caller, "-r", "10", *common], check=False, **quiet)


def record(name, fault):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "silence.ul").write_bytes(b"\xff" * 1600)
        capture = ["tcpdump", "-i", "lo", "--immediate-mode", "-U", "-w", "-", f"udp and host {CALLER}"]
        with (folder / "calls.pcap").open("wb") as out, subprocess.Popen(capture, stdout=out) as tcpdump:
            time.sleep(1)
            place_calls(folder, 4, 16000, {})
            onset = datetime.now(UTC)
            place_calls(folder, 6, 17000, fault)
            tcpdump.terminate()
        (HERE / f"{name}.pcap.gz").write_bytes(gzip.compress((folder / "calls.pcap").read_bytes(), mtime=0))
    return onset.isoformat()


if __name__ == "__main__":
    onsets = {name: record(name, fault) for name, fault in FAULTS.items()}
    (HERE / "call_onsets.json").write_text(json.dumps(onsets, indent=2) + "\n")
