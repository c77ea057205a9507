"""Who calls whom."""

from collections import defaultdict

from inquest.orchestration.evidence import Result
from inquest.probes.probe import View
from inquest.probes.shifts.look import Look, Where
from inquest.probes.shifts.spans import PEER
from inquest.probes.wording import count, listed

Graph = dict[str, set[str]]

CALLS = f"""SELECT caller, callee, min(source) AS source FROM (SELECT caller, callee, source FROM edges
  UNION SELECT p.component, c.component, c.source FROM spans c
    JOIN spans p ON p.trace_id = c.trace_id AND p.span_id = c.parent_id
  UNION SELECT component, {PEER}, source FROM spans WHERE kind = 'client')
WHERE caller <> callee GROUP BY ALL ORDER BY ALL"""
MOST_BELOW = 100


def read(view: View) -> tuple[Graph, str]:
    """Each caller's callees, and where that was read."""
    rows = view.rows(CALLS)
    graph: Graph = defaultdict(set)
    for row in rows:
        graph[row["caller"]].add(row["callee"])
    return dict(graph), listed(sorted({row["source"] for row in rows}), 100)


def below(graph: Graph, component: str) -> list[str]:
    """All that a component depends on, nearest first."""
    found = [component]
    for name in found:
        found += sorted(graph.get(name, set()) - set(found))
    return found[1:]


def placed(view: View, look: Look) -> Look:
    """Tells each finding what its component depends on, so that whoever reads it can tell cause from casualty."""
    graph = read(view)[0] if look.findings else {}
    known = set(graph).union(*graph.values())
    for finding in look.findings:
        if finding.component in known:
            finding.data["depends_on"] = "\n".join(below(graph, finding.component)[:MOST_BELOW])
    return look


def call_graph(view: View, args: Where) -> Result:
    graph, source = read(view)
    if name := args.component:
        graph = {caller: callees if caller == name else callees & {name} for caller, callees in graph.items()}
    calls = sum(map(len, graph.values()))
    entries = sorted(caller for caller in graph if graph[caller] and not any(caller in it for it in graph.values()))
    start = f", starting from {listed(entries)}" if entries else ""
    return Result(
        source=source or "the traces",
        signal="calls",
        observation=f"The call graph{f' around {name}' if name else ''} has {count(calls, 'link')}{start}.",
        method=CALLS,
        found=bool(calls),
        lines=[f"{caller} calls {listed(sorted(callees), 300)}" for caller, callees in graph.items() if callees][:40],
    )
