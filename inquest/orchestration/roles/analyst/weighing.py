"""From clues to ranked suspects: the cause is in trouble of its own, has no excuse, and explains the others."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from math import prod

from inquest.orchestration.evidence import Mechanism
from inquest.orchestration.roles.analyst.clues import Clue

FAINT = 0.1  # a clue's weight, below which it is left out
SUSPECT = 0.2  # the score that the best suspect needs, or nothing is wrong
RIVAL = 0.04
OWN: tuple[Mechanism, ...] = ("cpu", "memory", "disk", "crash", "network", "slow", "errors")
"""A sick dependency can't bring these about, unless the clue is a mere symptom."""
VAGUE: tuple[Mechanism, ...] = ("slow", "errors", "network", "retry_storm", "other")
ADDRESS = re.compile(r"\w\.[\w-]+\.\w|\.(com|net|org|io)(?![a-z])")
BRIEF = timedelta(seconds=90)
UNCONFIRMED = 0.75

Needs = dict[str, set[str]]


@dataclass(frozen=True)
class Suspect:
    component: str
    mechanism: Mechanism
    clues: list[Clue]
    """The heaviest of each signal."""
    score: float
    excuse: str | None
    """The dependency whose trouble accounts for most of this one's."""
    casualties: list[Clue]
    """The symptoms of those that depend on it."""
    confidence: float = 0

    @property
    def fault(self) -> Clue:
        """The clue that best says what is wrong, a change aside. A spent resource explains slowness and errors."""
        shown = [clue for clue in self.clues if _is_fault(clue)] or self.clues
        return max(
            shown, key=lambda it: it.weight * (0.5 if it.symptom else 1 if it.finding.mechanism in VAGUE else 2.2)
        )


def needs_of(clues: Iterable[Clue]) -> Needs:
    """All that each component depends on: by the call graph, and by whom its errors blame."""
    needs: Needs = defaultdict(set)
    for clue in clues:
        data, component = clue.finding.data, clue.finding.component
        if "depends_on" in data:
            needs[component] |= set(str(data["depends_on"]).splitlines())
        if data.get("peer"):
            needs[component].add(str(data["peer"]))
        if data.get("sufferer"):
            needs[str(data["sufferer"])].add(component)
    for middle in list(needs):
        for below in needs.values():
            below |= needs[middle] if middle in below else set()
    return dict(needs)


def weigh(clues: list[Clue]) -> list[Suspect]:
    """Best first. Empty when nothing is wrong."""
    needs = needs_of(clues)
    held = _held([_in_proportion(clue, clues, needs) for clue in clues])
    trouble = {name: _any(it.weight for it in own if _is_fault(it)) for name, own in held.items()}
    if not any(trouble.values()):
        return []
    suspects = sorted((_suspect(name, held, needs, trouble) for name in held), key=lambda it: (-it.score, it.component))
    if suspects[0].score < SUSPECT:
        return []
    return _with_confidence([suspect for suspect in suspects if suspect.score >= RIVAL], _too_brief(clues))


def _in_proportion(clue: Clue, clues: list[Clue], needs: Needs) -> Clue:
    """A callee that lost a few milliseconds is not why its callers lost seconds."""
    if not (own := clue.delay):
        return clue
    unit = clue.finding.data.get("unit")
    callers = [
        it for it in clues if clue.component in needs.get(it.component, ()) and it.finding.data.get("unit") == unit
    ]
    least = min((it.delay for it in callers if it.delay and it.weight > 2 * FAINT), default=own)
    return replace(clue, weight=clue.weight * min(1, 0.3 + 2 * own / least))


def _held(clues: list[Clue]) -> dict[str, list[Clue]]:
    """Each component's heaviest clue of each signal, without a mechanism that something speaks against."""
    refuted = {(clue.component, clue.finding.mechanism) for clue in clues if clue.weight < -FAINT}
    held: dict[str, dict[str, Clue]] = defaultdict(dict)
    for clue in sorted(clues, key=_weight, reverse=True):
        if clue.component and clue.weight >= FAINT and (clue.component, clue.finding.mechanism) not in refuted:
            held[clue.component].setdefault(clue.finding.signal, clue)
    return {name: list(own.values()) for name, own in held.items()}


def _is_fault(clue: Clue) -> bool:
    """A change, more traffic or a metric that nobody understands is no sign that anything is wrong."""
    return clue.finding.mechanism not in (None, "overload") and clue.finding.signal != "change"


def _suspect(name: str, held: dict[str, list[Clue]], needs: Needs, trouble: dict[str, float]) -> Suspect:
    clues = held[name]
    below = [it for it in sorted(needs.get(name, ())) if it in held and name not in needs.get(it, ())]
    excuse = max(below, key=trouble.__getitem__, default=None)
    suffering = _any(clue.weight for clue in clues if _inherited(clue) > 0.5 and _is_fault(clue))
    excused = min(1, trouble[excuse] / max(0.8 * suffering, 0.4)) ** 2 if excuse else 0
    own = _any(clue.weight * (1 - excused * _inherited(clue)) for clue in clues)

    symptoms = {
        other: max((it for it in them if it.symptom), key=_weight, default=None) for other, them in held.items()
    }
    casualties = [clue for other, clue in symptoms.items() if clue and other != name and name in needs.get(other, ())]
    explained = sum(clue.weight**2 for clue in [*casualties, symptoms[name]] if clue)
    everything = sum(clue.weight**2 for clue in symptoms.values() if clue)
    reach = explained / everything if everything else 1
    score = own * (0.6 + 0.4 * reach) * (1 if trouble[name] else 0.3 + 0.5 * bool(casualties))
    if ADDRESS.search(name) and not below and all(clue.symptom or not _is_fault(clue) for clue in clues):
        score *= 0.7  # a caller's view of an address, behind which may stand one of the services
    suspect = Suspect(name, "other", clues, score, excuse if excused > 0.6 else None, casualties)
    changed = any(clue.finding.mechanism == "change" and clue.finding.strength >= 0.4 for clue in clues)
    return replace(suspect, mechanism="change" if changed else suspect.fault.finding.mechanism or "other")


def _inherited(clue: Clue) -> float:
    """How much of a clue a sick dependency would account for."""
    return 0.85 if clue.symptom else 0.1 if clue.finding.mechanism in OWN else 0.6


def _too_brief(clues: list[Clue]) -> bool:
    """Whether the evidence ends so soon after the onset that the trouble may be a blip."""
    seen = [it.item.end - it.item.scope.onset for it in clues if it.item.end and it.item.scope.onset]
    return bool(seen) and max(seen) < BRIEF


def _with_confidence(suspects: list[Suspect], brief: bool) -> list[Suspect]:
    """The leader's rests on its score and on its lead. Rivals keep their order, well behind it."""
    best, *rivals = suspects
    closest = rivals[0].score / best.score if rivals else 0
    confidence = min(0.95, 0.35 + best.score, 2 * best.score) * (1 - 0.45 * closest**3)
    only_suffers = all(clue.symptom or not _is_fault(clue) for clue in best.clues) and not best.casualties
    if only_suffers or (brief and best.mechanism in VAGUE):
        confidence = min(confidence, UNCONFIRMED)
    rest = [replace(it, confidence=(confidence - 0.12) * (it.score / best.score) ** 1.5) for it in rivals]
    return [replace(best, confidence=confidence), *rest]


def _any(weights: Iterable[float]) -> float:
    """The chance that at least one of several independent signs is right."""
    return 1 - prod(1 - weight for weight in weights)


def _weight(clue: Clue) -> float:
    return clue.weight
