"""What the start window knows of a lab: its rigs, its protocols and its animals."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from analysis.labels import counted
from rig.config.files import bundled
from rig.config.rigfile import RigFile, load_rig
from rig.console import theme
from rig.errors import UserError
from rig.session.summary import Summary
from rig.subjects import registry
from rig.subjects.attention import concerns
from rig.subjects.ledger import read_ledger, rounded_up
from rig.subjects.registry import Subject

COLUMNS = ("Animal", "Weight, kg", "Had, mL", "Owed, mL", "Stage", "Needs attention")


class Lab:
    """A folder made by `init`, or with None, the bundled files."""

    def __init__(self, folder: Path | None, data: Path | None) -> None:
        self.folder = folder and folder.resolve()
        rigs, self.protocols = bundled("rig"), bundled("protocol")
        if self.folder:
            rigs, self.protocols = (
                {path.stem: path for path in sorted(self.folder.glob(f"{kind}/[!.]*.toml"))}
                for kind in ("rigs", "protocols")
            )
        if not (rigs and self.protocols):
            raise UserError(
                f"{folder} has no rigs/*.toml or no protocols/*.toml. Give the folder that "
                f'`choicerig init` made, or make it with: choicerig init "{folder}"'
            )
        self.rigs: dict[Path, RigFile] = {}
        self._found: dict[Path, Subject | None] = {}
        """None for a copy of another animal's folder."""
        self.problems: list[str] = []
        for path in rigs.values():
            try:
                self.rigs[path] = load_rig(str(path), data)
            except UserError as error:
                self.problems.append(str(error))
        if not self.rigs:
            raise UserError(" ".join(self.problems))

    def subjects(self) -> Iterator[Subject]:
        """The animals of all its rigs, with the real ones first. Each folder is identified once."""
        for home in sorted({_home(rig) for rig in self.rigs.values()}, key=lambda home: home.name):
            for folder in sorted(home.glob("[!.]*/")):
                if folder not in self._found and (new := Subject(folder)).exists:
                    renamed = new.id != folder.name
                    copy = renamed and new not in registry.all_subjects(home.parent, home.name)
                    self._found[folder] = None if copy else new
                if subject := self._found.get(folder):
                    yield subject

    def rigs_for(self, subject: Subject) -> dict[Path, RigFile]:
        return {path: rig for path, rig in self.rigs.items() if _home(rig) == subject.folder.parent}


def _home(rig: RigFile) -> Path:
    return rig.data / (registry.SIMULATED if rig.bench else registry.REAL)


@dataclass
class AnimalToday:
    """An animal as it was last read. The defaults are for one whose records cannot be read."""

    subject: Subject
    stamp: tuple[object, ...]
    at_work: bool
    cells: list[str]
    """Its row under `COLUMNS`."""
    attention: str
    colour: str = theme.RED
    owed: str = ""
    last: Summary | None = None
    last_folder: Path | None = None
    unfinished: Path | None = None
    """The folder of a session that is running, or that can be resumed."""

    def last_in_words(self) -> str:
        if (last := self.last) is None:
            return "It has had no session yet."
        text = f"Session {last.session}, {last.protocol}, {last.started:%d %b at %H:%M}: "
        if self.at_work and self.unfinished:
            return f"{text}under way."
        trials = counted(last.results.get("completed", 0), "trial")
        text += f"{trials} in {last.duration_s / 60:.1f} min"
        return f"{text}, for {last.total_fluid.confirmed_ml:.2f} mL."


def read_animal(subject: Subject, before: AnimalToday | None) -> AnimalToday:
    """The animal now. It is read again only if a record, its lock or the date has changed."""
    at_work = subject.in_session
    name = subject.id + (" (simulated)" if subject.simulated else "")
    stamp: tuple[object, ...] = (at_work, registry.wall_clock().date())
    try:
        stamp += tuple(each.stat().st_size for each in sorted(subject.folder.glob("*.jsonl")))
        if before and before.stamp == stamp:
            return before
        ledger = read_ledger(subject)
        # What it is owed changes with every trial.
        found = [each for each in concerns(ledger) if not (at_work and "owed today" in each.text)]
        stage = ledger.history.stage_set()
    except (UserError, OSError) as error:  # the others still need their fluid
        cells = [name, "?", "?", "?", "", "Records"]
        return AnimalToday(subject, stamp, at_work, cells, f"Its records cannot be read: {error}")
    day, history = ledger.today, ledger.history
    last = history.sessions[-1] if history.sessions else None
    owed = "?" if day.owed_ml is None else rounded_up(day.owed_ml)
    weight = f"{day.weight_kg:g}" if day.weight_kg else "?"
    fluid = ["at work", ""] if at_work else [f"{day.total_ml:.2f}", owed]
    stage = stage or (last and (last.stage or last.protocol)) or ""
    cells = [name, weight, *fluid, stage, ", ".join(dict.fromkeys(each.topic for each in found))]
    animal = AnimalToday(subject, stamp, at_work, cells, " ".join(each.text for each in found))
    if not day.too_light:
        animal.colour = theme.AMBER if found else theme.GREEN
    if day.owed_ml and not at_work:
        animal.owed = owed
    if last:
        animal.last, animal.last_folder = last, history.folder(last)
    animal.unfinished = history.resumable
    return animal
