"""What about an animal needs someone's attention today, in a few words each."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from analysis.labels import counted
from rig.session.progress import StageTally
from rig.session.summary import Summary
from rig.subjects.history import History
from rig.subjects.ledger import STALE_WEIGHT_DAYS, Ledger, recent_warnings, rounded_up

_LOOK_BACK_DAYS = 7
_IDLE_DAYS = 30
_SESSIONS_COMPARED = 5
_BIASED_SHARE = 0.8
_FEWEST_CHOICES = 30
_FAULTY_SHARE = 0.05
_NEAR_LIMIT = 0.75
_FALLS_IN_A_ROW = 5
_SUCCESS_DROP = 0.15
_SUCCESS_COMPARED = 20


class Concern(NamedTuple):
    """One thing to see to. `topic` is one of `TOPICS`."""

    topic: str
    text: str


TOPICS = ("Weight", "Fluid", "Records", "Session", "Training", "Behaviour")
"""The most pressing first."""


def concerns(ledger: Ledger) -> list[Concern]:
    """All that there is to see to. An animal with no record for a month has only that said."""
    history = ledger.history
    if since := idle_since(ledger):
        return [Concern("Records", f"Nothing has been recorded since {since}.")]
    texts = (
        _weight(ledger),
        _fluid(ledger),
        recent_warnings(history),
        _session(history),
        _training(history),
        _behaviour(history),
    )
    return [Concern(topic, text) for topic, own in zip(TOPICS, texts, strict=True) for text in own]


def urgent(ledgers: Iterable[Ledger]) -> str:
    """A line that must not be missed, if any of these animals has reached its weight-loss limit."""
    names = [each.subject.id for each in ledgers if each.today.too_light and not idle_since(each)]
    return f"At the weight-loss limit: {', '.join(names)}. Tell the veterinarian." if names else ""


def idle_since(ledger: Ledger) -> date | None:
    """The day of its last record, if that was over a month ago."""
    active = [day.when for day in ledger.days if day.has_entry or day.weighed == day.when]
    return active[-1] if active and (ledger.today.when - active[-1]).days > _IDLE_DAYS else None


def _weight(ledger: Ledger) -> Iterator[str]:
    day = ledger.today
    loss, limit = day.loss_percent, day.max_weight_loss_percent
    if loss and limit and loss >= _NEAR_LIMIT * limit:
        title = "WEIGHT LOSS" if day.too_light else "Near its weight-loss limit"
        yield f"{title}: {loss:.1f}% under its baseline, and the limit is {limit:g}%."
    kg = [each.weight_kg or 0.0 for each in reversed(ledger.days) if each.weighed == each.when]
    steps = [*takewhile(lambda pair: pair[0] <= pair[1], pairwise(kg))]
    if sum(later < earlier for later, earlier in steps) >= _FALLS_IN_A_ROW:
        yield (
            f"Its weight has gone from {steps[-1][1]:g} to {kg[0]:g} kg, with no rise in the last "
            f"{len(steps)} weighings."
        )
    if day.weighed is None:
        yield "It has never been weighed."
    elif (age := (day.when - day.weighed).days) > STALE_WEIGHT_DAYS:
        yield f"Last weighed {age} days ago. Weigh it again."


def _fluid(ledger: Ledger) -> Iterator[str]:
    today = ledger.today
    week = [day for day in ledger.days if 0 < (today.when - day.when).days <= _LOOK_BACK_DAYS]
    for day in week:
        if day.has_entry and day.owed_ml:
            yield f"UNDER MINIMUM on {day.when}, by {rounded_up(day.owed_ml)} mL."
    if empty := [str(day.when) for day in week if not day.has_entry]:
        yield f"NO ENTRY for {', '.join(empty)}."
    if today.minimum_ml_per_kg is None:
        yield "Its daily minimum is not recorded, so what it is owed is not known."
    elif today.owed_ml:
        yet = "" if today.has_entry else " It has had nothing yet."
        yield f"{rounded_up(today.owed_ml)} mL is still owed today.{yet}"


def _session(history: History) -> Iterator[str]:
    if not history.sessions:
        return
    last = history.sessions[-1]
    if history.resumable and not history.subject.in_session:
        yield f"Session {last.session} was interrupted, and can be resumed."
    faults, attempts = last.results.get("rig_fault", 0), sum(last.results.values())
    if faults > max(2, _FAULTY_SHARE * attempts):
        yield f"Session {last.session} lost {faults} of {attempts} attempts to rig faults."


def _training(history: History) -> Iterator[str]:
    last = history.sessions[-1] if history.sessions else None
    if last and last.proposal and not history.stage_set():
        if last.proposal == last.leads_to:
            yield f"Training is complete: it is ready for {last.proposal}."
        else:
            yield f"A move to stage {last.proposal} waits to be confirmed."


def _behaviour(history: History) -> Iterator[str]:
    """How the last finished session differs from what is usual at its stage."""
    finished = [each for each in history.sessions if each.finished and each.stages]
    if not finished:
        return
    last = finished[-1]
    counts = last.stages.get(last.stage, StageTally())
    alike = [s for s in finished if s.protocol == last.protocol and [*s.stages] == [*last.stages]]
    *before, done = (each.results.get("completed", 0) for each in alike[-_SESSIONS_COMPARED - 1 :])
    if len(before) > 2 and done < median(before) / 2:
        trials = counted(done, "trial")
        yield f"Only {trials} in session {last.session}, against a usual {median(before):.0f}."
    word, hits, total = counts.success
    same = [s for s in alike[:-1] if _problem(s) == _problem(last)][-_SUCCESS_COMPARED:]
    earlier = (each.stages.get(last.stage, StageTally()).success for each in same)
    shares = [part / whole for kind, part, whole in earlier if whole and kind == word]
    enough = total >= _FEWEST_CHOICES and len(shares) > 2
    if enough and hits / total < median(shares) - _SUCCESS_DROP:
        yield (
            f"Only {hits / total:.0%} {word.lower()} in session {last.session}, against a usual "
            f"{median(shares):.0%}."
        )
    choices = counts.left + counts.right
    for side, count in (("left", counts.left), ("right", counts.right)):
        if choices >= _FEWEST_CHOICES and count >= _BIASED_SHARE * choices:
            yield f"Side bias: {count / choices:.0%} {side} in session {last.session}."


def _problem(session: Summary) -> int:
    """Its block, if blocks last for days. Accuracy is meant to drop at each new discrimination."""
    return session.blocks[0].block if len(session.blocks) == 1 and not session.stage else 0
