"""From clues to ranked suspects: the cause is in trouble of its own, has no excuse, and explains the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod

from inquest.orchestration.evidence import Mechanism
from inquest.orchestration.roles.analyst.clues import Clue

FAINT = 0.1  # a clue's weight, below which it is left out
SUSPECT = 0.2  # the score that the best suspect needs, or nothing is wrong
RIVAL = 0.04
OWN: tuple[Mechanism, ...] = ("cpu", "memory", "disk", "crash", "network", "slow", "errors")
"""A sick dependency can't bring these about, unless the clue is a mere symptom."""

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
        """The clue that best shows what is wrong, a change aside."""
        shown = [clue for clue in self.clues if clue.finding.mechanism not in (None, "change")] or self.clues
        return max(shown, key=lambda clue: clue.weight * (0.5 if clue.symptom else 1))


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
    needs, held = needs_of(clues), _held(clues)
    trouble = {name: _any(it.weight for it in own if _is_fault(it)) for name, own in held.items()}
    if not any(trouble.values()):
        return []
    suspects = sorted((_suspect(name, held, needs, trouble) for name in held), key=lambda it: (-it.score, it.component))
    if suspects[0].score < SUSPECT:
        return []
    return _with_confidence([suspect for suspect in suspects if suspect.score >= RIVAL])


def _held(clues: list[Clue]) -> dict[str, list[Clue]]:
    """Each component's heaviest clue of each signal, without a mechanism that something speaks against."""
    refuted = {(clue.component, clue.finding.mechanism) for clue in clues if clue.weight < -FAINT}
    held: dict[str, dict[str, Clue]] = defaultdict(dict)
    for clue in clues:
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
    excused = min(1, trouble[excuse] / max(suffering, 0.5)) ** 2 if excuse else 0
    own = _any(clue.weight * (1 - excused * _inherited(clue)) for clue in clues)

    symptoms = {
        other: max((it for it in them if it.symptom), key=_weight, default=None) for other, them in held.items()
    }
    casualties = [clue for other, clue in symptoms.items() if clue and other != name and name in needs.get(other, ())]
    explained = sum(clue.weight**2 for clue in [*casualties, symptoms[name]] if clue)
    everything = sum(clue.weight**2 for clue in symptoms.values() if clue)
    reach = explained / everything if everything else 1
    score = own * (0.6 + 0.4 * reach) * (1 if trouble[name] else 0.3 + 0.5 * bool(casualties))
    suspect = Suspect(name, "other", clues, score, excuse if excused > 0.6 else None, casualties)
    changed = any(clue.finding.mechanism == "change" and clue.finding.strength >= 0.4 for clue in clues)
    return replace(suspect, mechanism="change" if changed else suspect.fault.finding.mechanism or "other")


def _inherited(clue: Clue) -> float:
    """How much of a clue a sick dependency would account for."""
    return 0.85 if clue.symptom else 0.1 if clue.finding.mechanism in OWN else 0.6


def _with_confidence(suspects: list[Suspect]) -> list[Suspect]:
    """The leader's rests on its score and on its lead. What it leaves is shared among the rivals."""
    best, *rivals = suspects
    closest = rivals[0].score / best.score if rivals else 0
    confidence = min(0.95, 0.25 + best.score) * (1 - 0.45 * closest**2)
    confidence *= min(1, best.score / 0.4)
    rest = [replace(it, confidence=confidence * 0.9 * (it.score / best.score) ** 1.5) for it in rivals]
    return [replace(best, confidence=confidence), *rest]


def _any(weights: Iterable[float]) -> float:
    """The chance that at least one of several independent signs is right."""
    return 1 - prod(1 - weight for weight in weights)


def _weight(clue: Clue) -> float:
    return clue.weight
