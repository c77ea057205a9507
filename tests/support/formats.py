"""A small sample of each format other than logs. Those of one group say the same."""

import json
import struct
from datetime import datetime
from io import BytesIO

import dpkt

T0, T1 = "2024-03-14T12:00:00Z", "2024-03-14T12:01:00Z"
EPOCH = 1710417600
NOON = datetime(2024, 3, 14, 12)
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def attributes(**pairs):
    return [{"key": key.replace("_", "."), "value": {"stringValue": value}} for key, value in pairs.items()]


def otlp(signal, items, rows):
    group = {"resource": {"attributes": attributes(service_name="cart")}, f"scope{signal}": [{items: rows}]}
    return json.dumps({f"resource{signal}": [group]})


METRICS = {
    "wide": f"time,cart_latency,pay_latency\n{T0},1.5,7\n{T1},1200.25,8\n",
    "long": f"timestamp,service,metric,value\n{T0},cart,latency,1.5\n{T1},cart,latency,1200.25\n{T1},pay,cpu,3\n",
    "grafana": 'sep=,\n"Time","latency{service=""cart""}"\n'
    '2024-03-14 12:00:00,1500 ms\n2024-03-14 12:01:00,1200.25 s\n',
    "datadog": f"query,group,time,value\nlatency,service:cart,{T0},1.5\nlatency,service:cart,{T1},1200.25\n",
    "datadog wide": f"time,latency{{service:cart}}\n{T0},1.5\n{T1},1200.25\n",
    "several header rows": f"service,cart,pay\nmetric,latency,latency\nunix_time,,\n"
    f"{EPOCH},1.5,\n{EPOCH + 60},1200.25,2\n",
    "german spreadsheet": "Export vom Montag;;\n;;\nZeit;cart_latency;pay_latency\n"
    "14.03.2024 12:00;1,5;7\n14.03.2024 12:01;1.200,25;8\n;;\n",
    "days of a spreadsheet": "time,cart_latency\n45365.5,1.5\n45365.5006944444,1200.25\n",
    "units and remarks": f"time,cart_latency,note,\n,ms,,\n{T0},1.5,,\n   \n{T1},1200.25,deploy went out here,\n",
    "thousands": f'time,cart_latency\n{T0},1.5\n{T1},"1,200.25"\n',
    "tabs and two zones": "time\tcart_latency\n2024-03-14T21:00:00+09:00\t1.5\n2024-03-14T07:01:00-05:00\t1200.25\n",
    "date and time apart": "Date,Time,cart_latency\n3/14/2024,12:00:00 PM,1.5\n3/14/2024,12:01:00 PM,1200.25\n",
    "json lines": "".join(
        json.dumps({"ts": ts, "service": "cart", "latency": it}) + "\n" for ts, it in ((T0, 1.5), (T1, 1200.25))
    ),
    "prometheus": '{"status":"success","data":{"result":[{"metric":{"__name__":"latency",'
    '"pod":"cart-5f6d7c8b9d-sk4zq"},'
    f'"values":[[{EPOCH},"1.5"],[{EPOCH + 60},"1200.25"],[{EPOCH + 120},"NaN"]]}}]}}}}',
    "datadog json": '{"series":[{"metric":"latency","scope":"service:cart",'
    f'"pointlist":[[{EPOCH}000,1.5],[{EPOCH + 60}000,1200.25]]}}]}}',
    "cloudwatch": json.dumps({"MetricDataResults": [
        {"Label": "cart latency", "Timestamps": [T0, T1], "Values": [1.5, 1200.25]}]}),
    "otlp": otlp("Metrics", "metrics", [{"name": "latency", "gauge": {"dataPoints": [
        {"timeUnixNano": f"{EPOCH + 60 * n}000000000", "asDouble": it} for n, it in enumerate((1.5, 1200.25))]}}]),
}  # fmt: skip
SPANS = {
    "otlp": otlp("Spans", "spans", [{
        "traceId": TRACE, "spanId": "b2", "parentSpanId": "a1", "name": "GET /cart", "kind": 2, "status": {"code": 2},
        "startTimeUnixNano": f"{EPOCH}000000000", "endTimeUnixNano": f"{EPOCH}250000000"}]),
    "jaeger": json.dumps({"data": [{"processes": {"p1": {"serviceName": "cart"}}, "spans": [{
        "traceID": TRACE, "spanID": "b2", "references": [{"spanID": "a1"}], "operationName": "GET /cart",
        "processID": "p1", "startTime": EPOCH * 10**6, "duration": 250_000,
        "tags": [{"key": "error", "value": True}]}]}]}),
    "zipkin": json.dumps([{
        "traceId": TRACE, "id": "b2", "parentId": "a1", "name": "GET /cart", "localEndpoint": {"serviceName": "cart"},
        "timestamp": EPOCH * 10**6, "duration": 250_000, "tags": {"error": "gone"}}]),
    "console": json.dumps({
        "name": "GET /cart", "context": {"trace_id": f"0x{TRACE}", "span_id": "0xb2", "trace_state": "[]"},
        "kind": "SpanKind.SERVER", "parent_id": "0xa1", "start_time": T0, "end_time": "2024-03-14T12:00:00.25Z",
        "status": {"status_code": "ERROR"}, "attributes": {},
        "resource": {"attributes": {"service.name": "cart"}}}, indent=4),
    "table": "traceID,spanID,parentID,service,operation,start,duration_us,status\n"
    f"{TRACE},b2,a1,cart,GET /cart,{T0},250000,503\n",
    "table with thousands": "trace_id,span_id,parent_id,service,name,time,duration_us,error\n"
    f'{TRACE},b2,a1,cart,GET /cart,{T0},"250,000",1\n',
    "table with units": "trace_id;span_id;parent_id;service;name;time;duration;error\n"
    f"{TRACE};b2;a1;cart;GET /cart;{T0};0,25 s;1\n",
    "table with ends": "trace_id,span_id,parent_span_id,pod,name,start_time,end_time,error\n"
    f"{TRACE},b2,a1,cart-5f6d7c8b9d-sk4zq,GET /cart,{EPOCH}000,{EPOCH}250,true\n",
}  # fmt: skip
GRAPHS = {"edges": "caller,callee\nweb,cart\ncart,db\n", "matrix": ",web,cart,db\nweb,0,1,0\ncart,0,0,1\ndb,0,0,0\n"}
PRINTED = {
    "kubectl": "$ kubectl get pods\nNAME     STATE                 AGE\n"
    "cart     idle in transaction   2d\npay      up                    9h\n",
    "psql": " name |        state        | age\n------+---------------------+-----\n"
    " cart | idle in transaction | 2d\n pay  | up                  | 9h\n(2 rows)\n",
    "psql expanded": "-[ RECORD 1 ]--\nname  | cart\nstate | idle in transaction\nage   | 2d\n"
    "-[ RECORD 2 ]--\nname  | pay\nstate | up\nage   | 9h\n",
    "mysql": "+------+-------+-----+\n| name | state | age |\n+------+-------+-----+\n"
    "| cart | idle in transaction | 2d |\n| pay | up | 9h |\n+------+-------+-----+\n",
    "markdown": "| Name | State | Age |\n|---|---|---|\n| cart | idle in transaction | 2d |\n| pay | up | 9h |\n",
    "csv": "name,state,age\ncart,idle in transaction,2d\npay,up,9h\n",
    "json": "$ curl -s localhost/pods\n"
    '[{"name":"cart","state":"idle in transaction","age":"2d"},{"name":"pay","state":"up","age":"9h"}]',
    "yaml": "- name: cart\n  state: idle in transaction\n  age: 2d\n- name: pay\n  state: up\n  age: 9h\n",
}
DIFF = (
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8\nAuthor: A <a@example.com>\n"
    "Date:   Thu Mar 14 13:00:00 2024 +0100\n\n    Tidy up\n\ndiff --git a/cart/pool.toml b/cart/pool.toml\n"
    "--- a/cart/pool.toml\n+++ b/cart/pool.toml\n@@ -1 +1 @@\n-size = 50\n+size = 5\n"
)
INVITE = (
    "INVITE sip:bob@example.com SIP/2.0\r\nCall-ID: c1\r\nCSeq: 1 INVITE\r\nFrom: <sip:al@example.com>\r\n\r\n"
    "v=0\r\nc=IN IP4 10.0.0.1\r\nm=audio 4000 RTP/AVP 0\r\n"
)
BUSY = "SIP/2.0 486 Busy Here\r\ni: c1\r\nCSeq: 1 INVITE\r\n\r\n"
SIP = "".join(f"2024/03/14 12:00:00.000000 10.0.0.1:5060 -> 10.0.0.2:5060\n{it}\n" for it in (INVITE, BUSY))


def capture(writer=dpkt.pcap.Writer):
    packets = writer(out := BytesIO())
    for payload in (
        INVITE.encode(),
        BUSY.encode(),
        *[struct.pack("!BBHII", 128, 0, 1, 1, 7) + bytes(20)] * 3,
        b"other",
    ):
        udp = dpkt.udp.UDP(sport=5060, dport=5060, data=payload, ulen=8 + len(payload))
        ip = dpkt.ip.IP(src=bytes([10, 0, 0, 1]), dst=bytes([10, 0, 0, 2]), p=17, data=udp)
        packets.writepkt(bytes(dpkt.ethernet.Ethernet(data=ip)), EPOCH)
    return out.getvalue()


CALLS = {"text": SIP.replace("\r", " \r"), "pcap": capture(), "pcapng": capture(dpkt.pcapng.Writer)}
OTHERS = {
    "diff": DIFF,
    "deploys": f"time,service,action,version\n{T0},cart,deploy,v2\n{T1},cart,rollback,v1\n",
    "torn": f"time,cart_cpu,cart_latency\n{T0},1,2\nyesterday,1,2\n{T1},3\n" + f"{T1},5,6\n" * 6,
    "torn quote": f'time,level,message\n{T0},INFO,"one"\n{T0},INFO,"tw\n' + f'{T1},INFO,"a, b"\n' * 3,
    "torn json": '[{"id":1,"tags":["a"]},{"id":2,"tags":[]},{"id":3,"ta',
    "torn json lines": f'{{"time":"{T0}","msg":"one"}}\n{{"time":"{T0}","msg":"two"}}\n{{"time":"{T1}","msg":"thr',
    "dirty": "time,cart_cpu\n" + "".join(f"{T0},{it}\n" for it in (1, 2, 3, 4, 5, "NaN", "about 7")),
    "ambiguous": f"time;cart_requests\n{T0};600\n{T1};1.200\n",
    "invalid json": '{"a": [1, 2,]}',
    "odd jaeger": '{"data": [{"spans": [{"spanID": "b2"}]}]}',
    "counter": "time,cart_requests_total\n" + "".join(f"{EPOCH + 60 * n},{600 * n}\n" for n in range(3)),
    "manifest": "apiVersion: v1\nkind: List\nitems:\n- kind: Pod\n  metadata:\n    name: cart-5f6d7c8b9d-sk4zq\n",
    "alerts": json.dumps(
        {"alerts": [{"status": "firing", "labels": {"alertname": "Slow", "app": "cart"}, "startsAt": T0}]}
    ),
    "prose": "We restarted cart, then pay, and nothing changed.\nAfter that, as before, orders failed.\n",
    "java": "java.lang.IllegalStateException: no region\n\tat a.Tax.rate(Tax.java:88)\n\tat a.Api.post(Api.java:20)\n",
}
FILES = {
    f"{group} {name}": content
    for group, files in {"m": METRICS, "s": SPANS, "g": GRAPHS, "p": PRINTED, "c": CALLS, "o": OTHERS}.items()
    for name, content in files.items()
}
