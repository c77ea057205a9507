"""Made-up incidents, as untidy as people hand them over. Each function gives the question and the files."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path
from textwrap import dedent

ONSET = datetime(2025, 9, 18, 3, 12, tzinfo=UTC)


def when(second):
    return ONSET + timedelta(seconds=second)


def lines(form, *streams):
    """A log from (seconds, fields…) tuples, in order of time. In `form`, `t` is the time."""
    events = sorted((event for stream in streams for event in stream), key=lambda event: event[0])
    return "".join(form.format(*rest, t=when(second)) + "\n" for second, *rest in events)


def every(step, *fields, start=-1500, end=900):
    """Events at uneven intervals. `#` in a field becomes a number."""
    chance, second = random.Random(f"{step}{fields}"), start
    while second < end:
        yield second, *(field.replace("#", str(chance.randrange(11, 9999))) for field in fields)
        second += step * chance.uniform(0.4, 1.6)


SPRING = "{t:%Y-%m-%d %H:%M:%S},417 {0:>5} 1 --- [nio-8080-exec-7] c.k.{1:<22} : {2}"
LOGFMT = 'ts={t:%Y-%m-%dT%H:%M:%S}.208Z level={0} msg="{1}" {2}'
SYSLOG = "{t:%b %e %H:%M:%S} {0} {1}"
NGINX = '10.4.1.77 - - [{t:%d/%b/%Y:%H:%M:%S +0000}] "{0} HTTP/1.1" {1} 512 "-" "okhttp/4.12.0"'


def edge(path, status, end=900):
    """An access log in which one path fails from the onset."""
    return lines(
        NGINX,
        every(3, "GET /v2/stations/#", "200"),
        every(90, "GET /favicon.ico", "404"),
        every(4, path, "200", end=0),
        every(4, path, status, start=2, end=end),
        every(4, path, "200", start=end),
    )


def quiet_callee():
    """timeline: `trips` is loud, and `tariffs`, which it calls, is slow without a word."""
    chance, traces = random.Random(1), []
    for n, (second,) in enumerate(every(6, start=-600, end=420)):
        slow = 2_400_000 * (second > 0 and n % 5 > 0)
        inner, start = chance.randrange(9000, 15000) + slow, int(when(second).timestamp() * 1e6)
        calls = [
            ("a", None, "p1", "POST /v2/trips", 0, inner + 21000, slow),
            ("b", "a", "p2", "StartTrip", 1500, inner + 17000, slow),
            ("c", "b", "p4", "GetRider", 2500, chance.randrange(4000, 7000), 0),
            ("d", "b", "p3", "Quote", 11000, inner, 0),
        ]
        spans = [
            {
                "traceID": f"{n:032x}",
                "spanID": f"{n:015x}{id}",
                "operationName": operation,
                "references": [{"refType": "CHILD_OF", "spanID": f"{n:015x}{parent}"}] if parent else [],
                "startTime": start + offset,
                "duration": duration,
                "tags": [{"key": "error", "type": "bool", "value": True}] if failed else [],
                "processID": process,
            }
            for id, parent, process, operation, offset, duration, failed in calls
        ]
        names = {"p1": "edge", "p2": "trips", "p3": "tariffs", "p4": "riders"}
        traces.append(
            {"traceID": f"{n:032x}", "spans": spans, "processes": {p: {"serviceName": names[p]} for p in names}}
        )
    trips = lines(
        LOGFMT,
        every(3, "info", "trip started", "rider=#"),
        every(40, "warn", "gps fix is stale", "bike=#"),
        every(1, "error", "start trip failed", 'rider=# err="context deadline exceeded"', start=3, end=420),
    )
    return "trips is throwing errors like mad, riders can't unlock bikes", {
        "traces-1758165600.json": json.dumps({"data": traces}),
        "trips.log": trips,
    }


def oom_kill():
    """infra: the kernel kills `thumbnailer`, which leaks."""
    memory = ["sep=;", '"Time";"thumbnailer memory";"gallery memory";"thumbnailer cpu";"gallery cpu"']
    for second in range(-1500, 900, 30):
        used = 610 + second % 7 if second < -300 else 610 + (second + 300) % 300 * 4.7
        cells = f"{used:.1f} MiB;{402 + second % 11},5 MiB;{31 + second % 4}%;{18 + second % 7}%".replace(".", ",")
        memory.append(f"{when(second):%Y-%m-%d %H:%M:%S};{cells}")
    killed = "kernel: [8812.4] Memory cgroup out of memory: Killed process # (thumbnailer) anon-rss:2093120kB"
    return "image uploads keep failing with 502s, on and off", {
        "Memory and CPU-data-2025-09-18 05_27_11.csv": "\ufeff" + "\r\n".join(memory),
        "syslog": lines(
            SYSLOG,
            every(20, "worker-3", "systemd[1]: Started Session # of User deploy."),
            every(300, "worker-3", "CRON[#]: (root) CMD (run-parts /etc/cron.hourly)"),
            [(second, "worker-3", killed.replace("#", str(4000 + second))) for second in (0, 300, 600)],
        ),
        "gallery.log": lines(
            LOGFMT,
            every(3, "info", "served album", "album=#"),
            *(
                every(
                    1,
                    "error",
                    "resize failed",
                    'err="dial tcp thumbnailer:9000: connection refused"',
                    start=it,
                    end=it + 40,
                )
                for it in (1, 301, 601)
            ),
        ),
    }


def lagging_replica():
    """state: reads go to a replica that is minutes behind."""
    status = """\
        bookings=# select application_name, client_addr, state, sync_state, replay_lag from pg_stat_replication;
         application_name | client_addr |   state   | sync_state |   replay_lag
        ------------------+-------------+-----------+------------+-----------------
         pg-read-a        | 10.2.0.14   | streaming | async      | 00:00:00.004211
         pg-read-b        | 10.2.0.15   | streaming | async      | 00:11:42.190345
        (2 rows)

        bookings=#
        """
    return "guests book a room and then the confirmation page says booking not found. not everyone", {
        "psql.txt": dedent(status),
        "bookings.log": lines(
            SPRING,
            every(4, "INFO", "BookingController", "Created booking #"),
            every(60, "WARN", "MailClient", "Template footer_de is missing, using footer_en"),
            every(9, "ERROR", "BookingController", "Booking # not found right after it was created", start=5),
        ),
    }


def sip(second, source, target, start, call, cseq, address=None):
    """A message as sngrep saves it."""
    sdp = f"v=0\no=- 1 1 IN IP4 {address}\ns=-\nc=IN IP4 {address}\nt=0 0\nm=audio 18342 RTP/AVP 8 101\n" * bool(
        address
    )
    return (
        f"{when(second):%Y/%m/%d %H:%M:%S}.104233 {source}:5060 -> {target}:5060\n{start}\n"
        f"Via: SIP/2.0/UDP 198.51.100.20:5060;branch=z9hG4bK{call}\nf: <sip:+15550100@pbx.example>;tag=as{call}\n"
        f"t: <sip:+15550199@trunk.example>\ni: {call}c0ffee@pbx.example\nCSeq: {cseq}\n"
        f"Content-Length: {len(sdp)}\n\n{sdp}\n"
    )


def refusing_trunk():
    """telephony: one of two carriers answers 503."""
    pbx, text = "198.51.100.20", ""
    for call, second in enumerate(range(-400, 400, 20)):
        trunk = ("203.0.113.9", "192.0.2.61")[call % 2]
        final = "486 Busy Here" if call % 7 == 3 else "200 OK"
        final = "503 Service Unavailable" if second >= 0 and call % 2 else final
        text += sip(second, pbx, trunk, "INVITE sip:+15550199@trunk.example SIP/2.0", call, "102 INVITE", pbx)
        text += sip(second, trunk, pbx, "SIP/2.0 100 Trying", call, "102 INVITE")
        text += sip(second + 1, trunk, pbx, f"SIP/2.0 {final}", call, "102 INVITE", trunk if "OK" in final else None)
        text += sip(second + 1, pbx, trunk, "ACK sip:+15550199@trunk.example SIP/2.0", call, "102 ACK")
    return "about half of outbound calls fail straight away", {"sngrep-capture.txt": text.replace("\n", "\r\n")}


def truncated_answers():
    """llm: the limit on output was lowered, so the model's JSON is cut off."""
    chance, calls = random.Random(2), []
    for (second,) in every(8, start=-900, end=600):
        limit, wanted = 256 if second >= 0 else 2048, chance.randrange(150, 700)
        call = {
            "timestamp": when(second).timestamp(),
            "app": "claims-intake",
            "request": {"model": "medium-3", "max_tokens": limit, "temperature": 0},
            "response": {
                "choices": [{"finish_reason": "length" if wanted > limit else "stop"}],
                "usage": {"prompt_tokens": chance.randrange(2800, 3400), "completion_tokens": min(wanted, limit)},
            },
        }
        calls.append(json.dumps(call | ({"error": "JSONDecodeError: Unterminated string"} if wanted > limit else {})))
    return "the claims assistant keeps saying 'sorry, something went wrong'", {
        "llm_calls.jsonl": "\n".join(calls)[:-25]
    }


def _deploys(*rows):
    head = "Deployed at,Service,Action,Version,Author,Notes\n"
    rows = [(-90000, "search,deploy,v88,ci,"), *rows]
    return head + "".join(f"{when(second):%m/%d/%Y %H:%M:%S},{row}\n" for second, row in rows)


def _invoices(error):
    return lines(
        SPRING,
        every(4, "INFO", "InvoiceService", "Rendered invoice #"),
        every(120, "ERROR", "VatLookup", "VIES did not answer for customer #, will try later"),
        every(3, "ERROR", "InvoiceService", error, start=2),
    )


DEPLOY, ROLLBACK = (-70, "invoices,deploy,v412,ci,new PDF footer"), (240, "invoices,rollback,v411,on-call,")


def rollback_did_not_help():
    """I3: the deploy is a coincidence. The disk is full."""
    error = "Could not store invoice #: java.io.IOException: No space left on device"
    return "invoices are failing since the deploy", {
        "deploys.csv": _deploys(DEPLOY, ROLLBACK),
        "invoices.log": _invoices(error),
    }


def migration_outlasts_rollback():
    """I3's exception: the code went back, and the schema did not."""
    migration = (-40, "invoices,migration,V57__rename_vat_id,flyway,")
    error = 'Could not load customer #: PSQLException: ERROR: column "vat_id" does not exist'
    return "invoices are failing, we rolled back and it didn't help", {
        "deploys.csv": _deploys(DEPLOY, migration, ROLLBACK),
        "invoices.log": _invoices(error),
    }


def expired_certificate():
    """I17."""
    error = (
        'err="Post \\"https://ledger.internal:8443/v1/entries\\": tls: failed to verify certificate: x509: certificate '
        'has expired or is not yet valid: current time 2025-09-18T03:12:04Z is after 2025-09-18T03:12:00Z"'
    )
    return "payouts stopped going through, nobody deployed anything", {
        "payouts.log": lines(
            LOGFMT,
            every(4, "info", "payout accepted", "id=#"),
            every(2, "error", "could not book payout", f"id=# {error}", start=1),
        ),
        "ledger.log": lines(
            "{t:%Y/%m/%d %H:%M:%S} {0}",
            every(4, "booked entry #", end=0),
            every(10, "health ok"),
            every(2, "http: TLS handshake error from 10.8.3.4:#: remote error: tls: bad certificate", start=1),
        ),
        "nginx/access.log": edge("POST /v2/payouts", "502"),
    }


def name_stops_resolving():
    """I17."""
    events = [
        *every(3, "30", "quote served"),
        *every(100, "40", "slow query took # ms"),
        *every(2, "50", "request failed: getaddrinfo ENOTFOUND rates.partner.example", start=1),
    ]
    records = (
        {"level": int(level), "time": int(when(second).timestamp() * 1000), "pid": 1, "name": "quotes", "msg": message}
        for second, level, message in sorted(events)
    )
    return "no shipping quotes at checkout. no changes today", {"quotes.log": "\n".join(map(json.dumps, records))}


def pasted(name):
    """I16: one snapshot, with no "before"."""
    return (Path(__file__).parent / "pasted" / f"{name}.txt").read_text()
