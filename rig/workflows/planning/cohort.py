"""A cohort file: groups of simulated animals, and how the animals of a group differ."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from analysis.errors import InputError
from analysis.models import Model, resolve_one
from analysis.models.definition import refuse_unknown_parameters
from hardware.section import Section
from rig.config.files import bundled, locate, read_toml, suggest, validate
from rig.config.protocol import AnimalConfig, Protocol
from rig.errors import UserError

Values = dict[str, float]
Sessions = Annotated[int, Field(ge=1, le=1000)]
Spread = dict[str, Annotated[float, Field(ge=0)]]
TRAITS = ("accuracy", "rt_ms", "fixation_aborts")
"""What may differ between animals, besides their model's parameters."""


class Group(Section):
    """A group. What it leaves out is the cohort's, or else that of the protocol's `[animal]`."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
    """The others are compared with the first group."""
    animals: int = Field(ge=1, le=100)
    """How many it has."""
    sessions: Sessions | None = None
    """Replaces the cohort's."""
    parameters: Values = Field(default_factory=dict)
    """Replace the cohort's."""
    after_surgery: Values = Field(default_factory=dict)
    """The means that change at `surgery_after`. An animal keeps its rank in the group."""
    spread: Spread = Field(default_factory=dict)
    """Replaces the cohort's."""
    accuracy: float | None = None
    """The share correct, in a task with right answers."""
    rt_ms: tuple[float, float, float] | None = None
    """The quartiles of saccade latency. A reach takes three times as long."""
    fixation_aborts: float | None = None
    """As a share of completed trials."""
    choice_aborts: float | None = None
    """As a share of completed trials."""


class Covariate(Section):
    """A column of the subjects table: intercept + slope * a parameter + normal noise."""

    follows: str | None = None
    """The parameter, whose final value is used."""
    intercept: float = 0.0
    """The constant."""
    slope: float = 0.0
    """Multiplies the parameter."""
    sd: float = Field(ge=0)
    """The SD of the noise."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.slope and not self.follows:
            raise ValueError("a slope needs `follows`, the parameter that it multiplies")
        return self


class Checks(Section):
    """The further animals that are simulated for power and for model confusion."""

    power_animals: int = Field(40, ge=10, le=1000)
    """The most in each group."""
    power_within: float = Field(0.1, ge=0, le=1)
    """No more are added once every 95% interval on power is under twice this. With 0, all run."""
    confusion_animals: int = Field(10, ge=1, le=1000)
    """Animals for each model, for model confusion."""
    sessions: Sessions | None = None
    """A lower cap on their sessions. It saves time, but gives the power of a shorter study."""
    confusion_sessions: Sessions | None = None
    """The same, for model confusion alone."""


class Cohort(Section):
    """The animals of one planned study."""

    model: str | None = None
    """A model's name or Python file. By default the protocol's `[animal]`, with its parameters."""
    sessions: Sessions
    """For each animal. In a protocol that an animal can finish, this is the cap."""
    parameters: Values = Field(default_factory=dict)
    """The mean of each of the model's parameters."""
    spread: Spread | None = None
    """The SD between a group's animals, of any parameter, `accuracy`, median `rt_ms` or
    `fixation_aborts`. Values are normal, truncated to their range. The animals needed grow with its
    square. By default it is a quarter of the mean's distance from zero or a bound, as in the four
    control monkeys of Costa et al. 2016 (18% to 31%), and a tenth for `rt_ms`."""
    groups: tuple[Group, ...] = Field(min_length=1, max_length=7)
    covariates: dict[str, Covariate] = Field(default_factory=dict)
    checks: Checks = Checks()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({group.name.casefold() for group in self.groups}) < len(self.groups):
            raise ValueError("each group needs a name of its own")
        if {"subject", "group", "simulated"} & {name.casefold() for name in self.covariates}:
            raise ValueError("a covariate cannot be called subject, group or simulated")
        return self


_USUAL = Cohort(
    sessions=5,
    groups=(Group(name="control", animals=4),),
    checks=Checks(power_animals=20, confusion_animals=6, confusion_sessions=1),
)


def has_surgery(protocol: Protocol) -> bool:
    """Whether the task waits, part of the way through, for the phase to change."""
    return bool(protocol.stages[0].settings.get("surgery_after"))


def locate_cohort(name: str | None, protocol: Protocol) -> Path | None:
    """A bundled name or a file. By default, the example for the protocol's paper, if it has one."""
    return locate("cohort", name) if name else bundled("cohort").get(protocol.study)


def load_cohort(path: Path | None, protocol: Protocol) -> Cohort:
    """A cohort in which the model is named, and every group has all its parameters.

    With no file, it is one group of animals like the protocol's [animal].
    """
    cohort = validate(Cohort, read_toml(path), str(path)) if path else _USUAL
    name = cohort.model or protocol.animal.model
    name = str((path.parent / name).resolve()) if path and name.lower().endswith(".py") else name
    shared = ({} if cohort.model else protocol.animal.parameters) | cohort.parameters
    groups = [g.model_copy(update={"parameters": shared | g.parameters}) for g in cohort.groups]
    named = cohort.model_copy(update={"model": name, "groups": groups})
    return checked(named, protocol, str(path or protocol.name))


def model_of(cohort: Cohort) -> Model:
    """The model that a loaded cohort's animals follow."""
    assert cohort.model is not None
    return resolve_one(cohort.model)


def checked(cohort: Cohort, protocol: Protocol, where: str) -> Cohort:
    """The cohort itself, if every animal of it can be made."""
    try:
        model = model_of(cohort)
        followed = (each.follows for each in cohort.covariates.values() if each.follows)
        spreads = cohort.spread, *(group.spread for group in cohort.groups)
        varied = (name for spread in spreads for name in spread or ())
        refuse_unknown_parameters([n for n in (*varied, *followed) if n not in TRAITS], [model])
        for group in cohort.groups:
            refuse_unknown_parameters([*group.parameters, *group.after_surgery], [model])
            model.values(group.parameters)
            model.values(group.parameters | group.after_surgery)
    except InputError as error:
        raise UserError(f"{where}: {error}") from None
    for group in cohort.groups:
        if group.after_surgery and not has_surgery(protocol):
            raise UserError(
                f"{where}: group {group.name} has after_surgery, and {protocol.name} has no "
                "surgery. Give those values as the group's parameters instead."
            )
        typical(group, protocol, f"{where}, group {group.name}")
    return cohort


def resized(cohort: Cohort, animals: int | None, sessions: int | None) -> Cohort:
    """With so many animals in each group, and so many sessions for all, the further ones too."""
    sizes = {key: n for key, n in (("animals", animals), ("sessions", sessions)) if n}
    groups = [group.model_copy(update=sizes) for group in cohort.groups]
    checks = cohort.checks.model_copy(update={"sessions": None} if sessions else {})
    return cohort.model_copy(update={"groups": groups, "checks": checks})


def with_difference(cohort: Cohort, protocol: Protocol, shifts: Values) -> Cohort:
    """The first group, and a copy of it whose means are shifted (by surgery, if there is one)."""
    first = cohort.groups[0]
    usual = typical(first, protocol)
    means = traits(usual) | first.parameters | first.after_surgery
    if unknown := [name for name in shifts if name not in means]:
        raise UserError(
            f"--difference cannot shift {unknown[0]}.{suggest(unknown[0], means)} It takes "
            f"{', '.join(means)}."
        )
    shifted = {name: round(means[name] + by, 12) for name, by in shifts.items()}
    changes: dict[str, object] = {name: shifted.pop(name) for name in TRAITS if name in shifts}
    if "rt_ms" in shifts:
        changes["rt_ms"] = tuple(each + shifts["rt_ms"] for each in usual.rt_ms)
    key = "after_surgery" if has_surgery(protocol) else "parameters"
    name = "changed" if first.name != "changed" else "changed again"
    second = first.model_copy(update=changes | {"name": name, key: getattr(first, key) | shifted})
    return checked(cohort.model_copy(update={"groups": (first, second)}), protocol, "--difference")


def typical(group: Group, protocol: Protocol, where: str = "") -> AnimalConfig:
    """The protocol's [animal], with a group's habits."""
    habits = group.model_dump(include={*TRAITS, "choice_aborts"}, exclude_none=True)
    return validate(AnimalConfig, protocol.animal.model_dump() | habits, where)


def traits(animal: AnimalConfig) -> Values:
    """An animal's TRAITS. That of rt_ms is the median."""
    return {name: getattr(animal, name) for name in TRAITS} | {"rt_ms": animal.rt_ms[1]}
