"""What the start window knows of a lab: its rigs, its protocols and its animals."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rig.config.files import bundled
from rig.config.rigfile import RigFile, load_rig
from rig.console import theme
from rig.errors import UserError
from rig.session.summary import Summary
from rig.subjects import registry
from rig.subjects.attention import Concern, concerns
from rig.subjects.ledger import Ledger, read_ledger, rounded_up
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
                    own = new.id == folder.name or new in registry.all_subjects(
                        home.parent, home.name
                    )
                    self._found[folder] = new if own else None
                if subject := self._found.get(folder):
                    yield subject

    def rigs_for(self, subject: Subject) -> dict[Path, RigFile]:
        """The rigs on which this animal can work."""
        return {path: rig for path, rig in self.rigs.items() if _home(rig) == subject.folder.parent}


def _home(rig: RigFile) -> Path:
    return rig.data / (registry.SIMULATED if rig.bench else registry.REAL)


@dataclass
class AnimalToday:
    """An animal as it was last read. It has no ledger if its records cannot be read."""

    subject: Subject
    stamp: tuple[object, ...]
    ledger: Ledger | None = None
    attention: list[Concern] = field(default_factory=list)
    at_work: bool = False

    @property
    def last(self) -> Summary | None:
        """Its latest session."""
        sessions = self.ledger.history.sessions if self.ledger else []
        return sessions[-1] if sessions else None

    @property
    def last_folder(self) -> Path | None:
        """Where that is, unless it has been archived."""
        return self.ledger.history.folder(self.last) if self.ledger and self.last else None

    @property
    def unfinished(self) -> Path | None:
        """The folder of a session that is running, or that can be resumed."""
        return self.ledger.history.resumable if self.ledger else None

    @property
    def colour(self) -> str:
        """How pressing its `attention` is."""
        if self.ledger is None or self.ledger.today.too_light:
            return theme.RED
        return theme.AMBER if self.attention else theme.GREEN

    def last_in_words(self) -> str:
        """How its latest session went."""
        if (last := self.last) is None:
            return "It has had no session yet."
        text = f"Session {last.session}, {last.protocol}, {last.started:%d %b at %H:%M}: "
        if self.at_work and self.unfinished:
            return f"{text}under way."
        text += f"{last.results.get('completed', 0)} trials in {last.duration_s / 60:.1f} min"
        return f"{text}, for {last.total_fluid.confirmed_ml:.2f} mL."

    def cells(self) -> list[str]:
        """Its row under `COLUMNS`."""
        name = self.subject.id + (" (simulated)" if self.subject.simulated else "")
        attention = ", ".join(dict.fromkeys(each.topic for each in self.attention))
        if self.ledger is None:
            return [name, "?", "?", "?", "", attention]
        day, last = self.ledger.today, self.last
        fluid = [f"{day.total_ml:.2f}", "?" if day.owed_ml is None else rounded_up(day.owed_ml)]
        if self.at_work:
            fluid = ["at work", ""]
        stage = self.ledger.history.stage_set() or (last and (last.stage or last.protocol))
        weight = f"{day.weight_kg:g}" if day.weight_kg else "?"
        return [name, weight, *fluid, stage or "", attention]


def read_animal(subject: Subject, before: AnimalToday | None) -> AnimalToday:
    """The animal now. It is read again only if a record, its lock or the date has changed."""
    at_work = subject.in_session
    stamp: tuple[object, ...] = (at_work, registry.wall_clock().date())
    try:
        stamp += tuple(each.stat().st_size for each in sorted(subject.folder.glob("*.jsonl")))
        if before and before.stamp == stamp:
            return before
        ledger = read_ledger(subject)
        # What it is owed changes with every trial.
        found = [each for each in concerns(ledger) if not (at_work and "owed today" in each.text)]
        return AnimalToday(subject, stamp, ledger, found, at_work)
    except (UserError, OSError) as error:  # the others still need their fluid
        unread = Concern("Records", f"Its records cannot be read: {error}")
        return AnimalToday(subject, stamp, None, [unread], at_work)
