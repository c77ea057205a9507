"""Words the ranked suspects as theories, with what was ruled out and what it costs."""

from collections.abc import Iterator

from inquest.orchestration.artifacts import Argument, Assessment, Claim, Lead, Theory
from inquest.orchestration.evidence import Item, Mechanism
from inquest.orchestration.ledger import INVENTORY, clip
from inquest.orchestration.roles.analyst.advice import ADVICE
from inquest.orchestration.roles.analyst.clues import Clue, clues_in, pointed_at
from inquest.orchestration.roles.analyst.notes import Notes, observed
from inquest.orchestration.roles.analyst.weighing import FAINT, Suspect, needs_of, weigh

THEORIES = 5
CLEARING = 0.65  # the leader's confidence from which others are cleared
CHECKS = ("dependencies", "degraded_first")
PLAIN: tuple[Mechanism, ...] = ("crash", "certificate", "dns", "disk", "lock")
"""An error of these kinds speaks for itself."""


class Picture:
    """The clues in a role's notes, and what they add up to."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.clues = clues_in(notes.items, notes.question)
        self.suspects = weigh(self.clues)

    @property
    def impact(self) -> Clue | None:
        """The symptom nearest to the users: failures before slowness."""
        needs, question = needs_of(self.clues), self.notes.question.casefold()
        symptoms = [
            it for it in self.clues if it.symptom and it.weight > FAINT and it.component == it.finding.component
        ]

        def nearness(clue: Clue) -> tuple[float, ...]:
            callers = sum(clue.component in below for below in needs.values())
            measured, failing = clue.finding.signal in ("errors", "latency"), clue.finding.signal == "errors"
            related = clue in self.suspects[0].clues or self.suspects[0].component in needs.get(clue.component, ())
            return measured, related, clue.component.casefold() in question, -callers, clue.weight * (1 + failing)

        return max(symptoms, key=nearness, default=None) if self.suspects else None

    @property
    def casualty(self) -> Suspect | None:
        """The loudest of those that only suffer from the leader."""
        if not self.suspects or self.suspects[0].confidence < CLEARING:
            return None
        leader, *others = self.suspects
        excused = [it for it in others if it.excuse and it.fault.symptom and it.score < leader.score / 2]
        hurt = {clue.component for clue in leader.casualties}
        return max((it for it in excused if it.component in hurt), key=lambda it: it.fault.weight, default=None)


def assess(picture: Picture) -> Assessment:
    notes, suspects = picture.notes, picture.suspects
    cleared = list(_cleared(picture))
    gone = {(it.component, it.mechanism) for it in cleared}
    standing = [theory(it, picture) for it in suspects if (it.component, it.mechanism) not in gone][:THEORIES]
    standing = standing or list(_old_errors(picture))[:1]
    cleared = [
        it for it in cleared if all((it.component, it.mechanism) != (t.component, t.mechanism) for t in standing)
    ]
    cited = {citation.id for it in standing for claim in it.claims for citation in claim.citations}
    looked = [it for it in notes.items if it.kind == "measured" and it.probe != INVENTORY and it.id not in cited]
    impact = picture.impact
    return Assessment(
        theories=standing + cleared,
        impact=_impact(impact) if impact else None,
        observations=[observed(item) for item in sorted(looked, key=lambda it: (it.found, it.signal not in BROAD))],
        leads=[Lead(statement=it.statement, domain=ADVICE[it.mechanism].domain) for it in standing[:1]],
        doubts=list(_doubts(suspects)),
        next_probes=next_probes(suspects),
        clear_error=len(suspects) == 1 and suspects[0].mechanism in PLAIN and suspects[0].score >= 0.7,
    )


BROAD = ("metrics", "logs", "traces")


def theory(suspect: Suspect, picture: Picture) -> Theory:
    changes = [clue for clue in suspect.clues if clue.finding.mechanism == suspect.mechanism == "change"]
    telling = [clue for clue in suspect.clues if clue.finding.mechanism]
    clues = [*changes[:1], suspect.fault, *telling[:3], *sorted(suspect.casualties, key=lambda it: -it.weight)[:1]]
    claims = list({clue.finding.text: clue.argument() for clue in clues}.values())
    claims += [_argued(item, "contradicts" if item.found else "supports") for item in _checks(suspect, picture.notes)]
    fix = ADVICE[suspect.mechanism].fix
    return Theory(
        component=suspect.component,
        mechanism=suspect.mechanism,
        statement=headline(suspect),
        claims=claims,
        fix=fix and fix.format(suspect.component),
        confidence=round(suspect.confidence, 2),
    )


def _checks(suspect: Suspect, notes: Notes) -> list[Item]:
    """That nothing else came first only restates the measurements, so it counts against a theory and never for it."""
    results = (notes.result(probe, component=suspect.component) for probe in CHECKS)
    return [item for item in results if item and (item.found or item.probe == "dependencies")]


def headline(suspect: Suspect) -> str:
    fault = suspect.fault.finding
    said = ADVICE[fault.mechanism or "other"].headline.format(suspect.component)
    change = next((clue.finding for clue in suspect.clues if clue.finding.signal == "change"), None)
    if suspect.mechanism != "change" or not change:
        return said
    what = clip(change.text.partition(": ")[2] or change.text, 120)
    return f"{said}: {what}" if fault is change else f"{said}, since a change: {what}"


def next_probes(suspects: list[Suspect]) -> list[str]:
    close = [it for it in suspects[:3] if it.score >= suspects[0].score / 2]
    return [ADVICE[it.mechanism].look.format(it.component) for it in close]


def _impact(clue: Clue) -> Claim:
    since = f", since {clue.finding.at:%H:%M} UTC" if clue.finding.at else ""
    return clue.claim().model_copy(update={"statement": clue.says + since})


def _doubts(suspects: list[Suspect]) -> Iterator[str]:
    if suspects and suspects[0].mechanism in ("slow", "errors"):
        yield f"The evidence points at {suspects[0].component}, and doesn't show what went wrong inside it"


def _cleared(picture: Picture) -> Iterator[Theory]:
    """Rivals that the evidence speaks against."""
    notes, leader = picture.notes, next(iter(picture.suspects), None)
    for clue in picture.clues:
        if clue.weight < -FAINT and clue.component and (mechanism := clue.finding.mechanism):
            what = f"the change to {clue.component}, whose rollback didn't help" if mechanism == "change" else None
            yield _ruled_out(clue.component, mechanism, what, clue.argument("contradicts"))
    if not leader or leader.confidence < CLEARING:
        return
    for old in _old_errors(picture):
        if old.component != leader.component:
            what = f"{old.component}'s errors, which were there before"
            yield _ruled_out(old.component, old.mechanism, what, old.claims[0].model_copy(update=AGAINST))
    if (it := picture.casualty) and (item := notes.result("dependencies", component=it.component)) and item.found:
        what = f"{it.component} itself, which depends on {leader.component}"
        yield _ruled_out(it.component, it.mechanism, what, _argued(item, "contradicts"))
    if (item := notes.result("compare", component=leader.component, signal="traffic")) and _steady(item):
        yield _ruled_out(leader.component, "overload", "a traffic spike", _argued(item, "contradicts"))


def _steady(traffic: Item) -> bool:
    data = traffic.findings[0].data
    return not traffic.found and float(data["after"] or 0) <= 1.5 * float(data["before"] or 0)


AGAINST = {"stance": "contradicts"}


def _old_errors(picture: Picture) -> Iterator[Theory]:
    """An error that has always been there is background, unless the reporter asks about it."""
    for clue in picture.clues:
        old = clue.finding.signal == "logs" and clue.finding.data.get("before") and clue.finding.strength < 0.25
        if old and clue.component == clue.finding.component and pointed_at(clue, picture.notes.question):
            statement = f"{clue.component} logs the error that was asked about, as it did before the onset"
            claims = [clue.argument()]
            yield Theory(
                component=clue.component,
                mechanism="errors",
                statement=statement,
                claims=claims,
                fix=None,
                confidence=0.45,
            )
            return


def _ruled_out(component: str, mechanism: Mechanism, what: str | None, claim: Argument) -> Theory:
    statement = what or ADVICE[mechanism].headline.format(component)
    return Theory(component=component, mechanism=mechanism, statement=statement, claims=[claim], fix=None, confidence=0)


def _argued(item: Item, stance: str) -> Argument:
    return Argument.model_validate({**dict(observed(item)), "stance": stance})
