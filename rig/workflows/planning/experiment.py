"""Every simulation that a plan needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from random import Random

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.errors import InputError
from analysis.fitting.inputs import compile_for
from analysis.labels import counted
from analysis.models import MODELS, Model, resolve, resolve_one
from analysis.models.history import encode
from analysis.parallel import map_work
from analysis.table import tidy
from analysis.table.tidying import MAX_ROWS
from rig.config.protocol import Protocol, Tasks
from rig.config.rigfile import RigFile
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.workflows.planning.animal_run import AnimalRun, Job, simulate_animal
from rig.workflows.planning.cohort import TRAITS, Cohort, Group, Values, has_surgery, model_of
from rig.workflows.planning.individuals import Individual, batches, draw, means, spread, stratified
from rig.workflows.planning.power import Power, power
from rig.workflows.session_setup import new_setup, rehearsed


@dataclass(frozen=True)
class Design:
    """What is to be simulated."""

    setup: Setup
    cohort: Cohort
    model_names: Sequence[str]
    """The cohort's own model, then those that it could be confused with. A lab's is its file.
    There are none if the task gives a model nothing to choose."""
    seed: int
    acting: Sequence[str]
    """The parameters and traits that have an effect in this task."""
    session_s: float
    """The processor time that one session took here."""
    notes: Sequence[str] = ()

    @cached_property
    def models(self) -> list[Model]:
        return [resolve_one(name) for name in self.model_names]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Where each further animal lies within its group, in all that varies."""
        return pd.concat(self.batches, ignore_index=True)

    @cached_property
    def batches(self) -> list[pd.DataFrame]:
        """The `scores`, in parts that are each stratified. One group has no power to wait for."""
        varied = {name for group in self.cohort.groups for name in self.spread(group)}
        names = [name for name in self.acting if name in varied]
        animals = self.cohort.checks.power_animals
        sizes = batches(len(names), animals) if self.cohort.groups[1:] else [animals]
        return [stratified(names, size, self.seed + k) for k, size in enumerate(sizes)]

    def means(self, group: Group) -> Values:
        """After any surgery."""
        return self._acting(means(self.setup.protocol, group))

    def spread(self, group: Group) -> Values:
        return self._acting(spread(self.cohort, self.setup.protocol, group))

    def _acting(self, values: Values) -> Values:
        return {name: values[name] for name in self.acting if name in values}

    def sessions(self, group: Group) -> int:
        return group.sessions or self.cohort.sessions

    @property
    def shortened(self) -> bool:
        """Whether the further animals run fewer sessions than the study's."""
        cap = self.cohort.checks.sessions
        return cap is not None and any(cap < self.sessions(each) for each in self.cohort.groups)

    def description(self) -> Iterator[str]:
        """All that was assumed, in sentences."""
        if self.models:
            yield f"Model: {self.models[0].name}."
        for group in self.cohort.groups:
            before, changed = self.means(group) | group.parameters, group.after_surgery
            after = f"; after surgery, {_listed(changed)}" if changed else ""
            yield (
                f"Group {group.name}: {counted(group.animals, 'animal')}, up to "
                f"{counted(self.sessions(group), 'session')} each; "
                f"{_listed(self._acting(before))}{after}. "
                f"SD between animals: {_listed(self.spread(group)) or 0}."
            )
        if departures := self.setup.departures:
            yield f"Departures from the paper's protocol: {'; '.join(departures)}."
        yield from self.notes

    def refuse_ineffective(self, shifted: Iterable[str]) -> None:
        """Refuse a difference in something that has no effect in this task."""
        for name in shifted:
            if name not in self.acting:
                raise UserError(
                    f"{name} has no effect in {self.setup.protocol.name}. Give --difference one of "
                    f"{', '.join(self.acting)}."
                )


def _listed(values: Values) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in values.items())


@dataclass(frozen=True)
class Results:
    design: Design
    cohort: list[AnimalRun]
    """The study as it is planned, if it was asked for or the further animals are not like it."""
    pools: dict[str, list[AnimalRun]]
    """Further animals of each group. Those at the same place in each list share a seed."""
    confusion_runs: Sequence[AnimalRun] = ()
    """Animals that follow each model, which is their `group`."""

    @property
    def further(self) -> list[AnimalRun]:
        return [each for pool in self.pools.values() for each in pool]

    def measured(self) -> Iterator[tuple[str, Floats]]:
        """Each measure that can be tested, and its values by group and further animal."""
        values = pd.DataFrame([each.measures for each in self.further])
        if not self.can_finish:  # in a fixed number of trials, errors only repeat the share correct
            values = values.drop(columns="errors", errors="ignore")
        for measure in values:
            pools = values[measure].to_numpy(float).reshape(len(self.pools), -1)
            if np.isfinite(pools[0]).sum() >= 2 and np.nanmax(pools) > np.nanmin(pools):
                yield str(measure), pools

    def power(self, pools: Floats, sizes: Sequence[Sequence[int]]) -> Power:
        """The power of a measure, for studies with these numbers of animals in each group."""
        ranks = self.design.scores.to_numpy(float)[: pools.shape[1]]
        return power(pools, ranks, np.array(sizes), self.design.seed)

    @property
    def precise(self) -> bool:
        """Whether every power at the planned size is known as closely as the cohort asks."""
        cohort = self.design.cohort
        planned = [[each.animals for each in cohort.groups]]
        found = [self.power(pools, planned) for _, pools in self.measured()]
        widths = [(each.high - each.low).max() for each in found]
        return bool(widths) and max(widths) < 2 * cohort.checks.power_within

    @property
    def can_finish(self) -> bool:
        """Whether the protocol has an end of its own, so that the cap on sessions censors."""
        return "criterion_share" in self.design.setup.protocol.stages[0].settings or any(
            each.finished for each in (*self.cohort, *self.further)
        )

    @property
    def scope(self) -> str:
        """The end of a sentence about what was measured."""
        return ", on their trials after surgery" if has_surgery(self.design.setup.protocol) else ""


def refuse_curriculum(protocol: Protocol) -> None:
    """Only a protocol with no stages can be planned."""
    if protocol.curriculum:
        raise UserError(
            f"{protocol.name} is a curriculum, in which the operator decides each move. Plan the "
            f"protocol that it leads to{f', {protocol.leads_to}' if protocol.leads_to else ''}."
        )


def design(
    protocol: Protocol, tasks: Tasks, rig: RigFile, cohort: Cohort, rivals: Sequence[str], seed: int
) -> Design:
    """Play one day, to check that the cohort can, and to see what the task asks of an animal."""
    animal = replace(draw(cohort, protocol, cohort.groups[0], "plan", seed), sessions=1)
    played = protocol.model_copy(update={"animal": animal.before})
    setup, _ = rehearsed(new_setup(played, rig, "plan", seed=seed, subject_seed=seed), tasks)
    restored = setup.protocol.model_copy(update={"animal": protocol.animal})
    setup = setup.model_copy(update={"protocol": restored})
    own = model_of(cohort)
    others = [each for each in resolve(rivals or protocol.models or own) if each.name != own.name]
    day = simulate_animal(Job(setup, animal, keep_trials=True, measured=False))
    acting = [name for name in TRAITS if name != "accuracy" or day.had_right_answers]
    if not day.chose_by_model:
        if rivals:
            raise UserError(f"{protocol.name} gives a model no choice to make. Leave out --model.")
        return Design(setup, cohort, [], seed, acting, day.cpu_s)
    usable, notes = _usable([own, *others], day)
    names = [model.name if model.name in MODELS else model.rule.path for model in usable]
    return Design(setup, cohort, names, seed, [*own.parameters, *acting], day.cpu_s, notes)


def _usable(models: Sequence[Model], day: AnimalRun) -> tuple[list[Model], list[str]]:
    """The models that can be fitted to such a day, and why the others cannot."""
    assert day.attempts is not None
    try:
        why_unusable = encode(tidy(day.attempts), models).why_unusable
    except InputError as error:
        return [], [f"No model is fitted. {error}"]
    reasons = {model.name: why for model in models if (why := why_unusable(model))}
    usable = [] if models[0].name in reasons else [m for m in models if m.name not in reasons]
    return usable, [f"{name} is not fitted: {why}." for name, why in reasons.items()]


def _seed(*key: object) -> int:
    return Random("/".join(map(str, key))).getrandbits(48)


def members(plan: Design) -> list[Individual]:
    """The cohort's animals. Adding one, or a group, leaves the others as they were."""
    places = [(group, number) for group in plan.cohort.groups for number in range(group.animals)]
    return [
        draw(plan.cohort, plan.setup.protocol, group, f"sim{k:02}", _seed(plan.seed, group.name, n))
        for k, (group, n) in enumerate(places, 1)
    ]


def pool(plan: Design) -> list[Individual]:
    """The further animals. The groups share scores and seeds, which takes chance out of their
    difference, so that fewer are needed."""
    cohort, cap = plan.cohort, plan.cohort.checks.sessions
    drawn = (
        draw(cohort, plan.setup.protocol, group, "further", _seed(plan.seed, number), dict(scores))
        for number, scores in plan.scores.iterrows()
        for group in cohort.groups
    )
    return [replace(each, sessions=min(each.sessions, cap or each.sessions)) for each in drawn]


def _confusion_animals(plan: Design, further: list[AnimalRun], name: str) -> list[Individual]:
    """Each plays the model as it was fitted to one of the further animals, for as many days."""
    model, checks = resolve_one(name), plan.cohort.checks
    fitted = [(each, values) for each in further if (values := each.fitted(model)) is not None]
    found = []
    for number, (source, values) in enumerate(islice(cycle(fitted), checks.confusion_animals)):
        config = source.animal.after.model_copy(update={"model": name, "parameters": values})
        seed = _seed(plan.seed, "confusion", model.name, number)
        days = min(source.days, checks.confusion_sessions or source.days)
        found.append(Individual("further", model.name, seed, days, config, config, {}))
    return found


def run(
    plan: Design,
    *,
    keep_trials: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Results:
    """Each animal is seeded from the design alone, so where it runs changes nothing."""
    cohort, further = members(plan), pool(plan)
    settings = plan.setup.protocol.stages[0].settings
    trials = settings["blocks"] * settings["block_trials"] * sum(each.sessions for each in cohort)
    if trials > MAX_ROWS:
        raise UserError(
            f"The cohort could make {trials:,} trials, and the limit is "
            f"{MAX_ROWS:,}. Plan with fewer animals or sessions."
        )
    cohort = cohort if keep_trials or plan.shortened else []
    job = partial(Job, plan.setup, after_surgery_only=has_surgery(plan.setup.protocol))
    if plan.models:
        compile_for()  # here, so that the workers find it in the cache

    simulate = partial(map_work, jobs=jobs, scheduler=scheduler, progress="Simulating")

    def work(todo: list[Job], purpose: str = "") -> list[AnimalRun]:
        sessions = sum(each.animal.sessions for each in todo)
        animals, most = counted(len(todo), "animal"), counted(sessions, "session")
        say(f"Simulating {animals}{purpose}, for up to {most} in all.")
        return simulate(simulate_animal, todo, expected_s=sessions * plan.session_s)

    groups = plan.cohort.groups
    own, sources = plan.models[:1], plan.cohort.checks.confusion_animals
    waiting = (job(each, plan.models if k < sources else own) for k, each in enumerate(further))
    todo = [job(each, own, keep_trials=keep_trials) for each in cohort]
    done: list[AnimalRun] = []
    for batch in plan.batches:
        todo += islice(waiting, len(batch) * len(groups))
        done += work(todo, " more, since power is still uncertain" if done else "")
        todo = []
        pooled = done[len(cohort) :]  # the groups take turns
        pools = {group.name: pooled[k :: len(groups)] for k, group in enumerate(groups)}
        results = Results(plan, done[: len(cohort)], pools)
        if len(pooled) == len(further) or results.precise:
            break
    if len(plan.models) < 2:
        return results
    animals = [each for name in plan.model_names for each in _confusion_animals(plan, pooled, name)]
    todo = [Job(plan.setup, each, plan.models, measured=False) for each in animals]
    played = work(todo, f" to see which of {len(plan.models)} models are confused")
    return replace(results, confusion_runs=played)
