"""The lines of the journal, which are also the LSL markers. Consumers `match` on these types.

A field with a default can be added to any of them, and no stored session breaks.
"""

from typing import Any, Literal

from msgspec import Struct

from hardware.board.limits import Train
from hardware.pointers import PointerName
from hardware.scene import AnyStimulus, Scene

Row = dict[str, Any]
"""An attempt's row of trials.csv. A cell with no value may be absent."""

Cell = str | int | float | bool | None
Point = tuple[float, float]
OutcomeKind = Literal["reward", "none", "punishment"]
PointerTest = Literal["enters", "leaves", "on", "crosses"]
Test = PointerTest | Literal["pressed", "released", "down", "up", "above", "below", "after"]
Action = Literal[
    "reward",
    "reward_up",
    "reward_down",
    "recentre",
    "undo_recentre",
    "calibrate",
    "pause",
    "resume",
    "end_trial",
    "end_block",
    "stop",
    "note",
    "confirm_stage",
    "stage_back",
    "stage_forward",
    "next_block",
    "cancel_end",
    "set",
]


class Condition(Struct, frozen=True, eq=False):
    """Something that a trial waits for or keeps, from `rig.after`, a `Pointer` or an `Input`."""

    device: str
    """A pointer, an input or a key, by name. Time has no device, and its `level` is in seconds."""
    test: Test
    target: AnyStimulus | None = None
    level: float = 0.0
    rotation_deg: float = 0.0
    """How far the pointer is turned, before it is judged."""
    gain: float = 1.0


class Event(Struct, tag_field="event"):
    """Something that happened `t` seconds after the session began."""

    t: float


# Trials, blocks and the session


class Planned(Event, tag="planned"):
    """The next trial is drawn. This is an order to load the stimuli and sounds that it may use."""

    stimuli: Scene
    sounds: list[str]


class ModelFitted(Event, tag="model"):
    """The `steer` model's fit of the trials up to the end of `block` took effect."""

    block: int
    parameters: dict[str, float]


class TrialStart(Event, tag="trial_start"):
    """An attempt begins. `row` is what is known of it so far."""

    row: Row
    drawn: str = ""
    """A checksum of what the row does not say of its plan: the options' looks and outcomes."""


class TrialEnd(Event, tag="trial_end"):
    """An attempt is over, and `row` is its whole row. With `host`, recovery closed it."""

    result: str
    row: Row
    host: bool = False


class Mark(Event, tag="mark"):
    """A moment that the task named, or the onset of a slide."""

    name: str
    values: dict[str, Cell] = {}


class Recorded(Event, tag="record"):
    """Values that the task put in its row."""

    columns: dict[str, Cell]


class BlockEnd(Event, tag="block_end"):
    """A block with at least one completed trial is over."""

    session: int
    block: int
    stage: str
    completed: int
    correct: int


class PlansChanged(Event, tag="plans_changed"):
    """On resuming, the task no longer gave the block's recorded trials, so a new block begins."""

    detail: str


class SessionEnd(Event, tag="session_end"):
    """The engine has stopped, for good unless it is `resumable`."""

    reason: str
    detail: str = ""
    resumable: bool = False


# The screen


class Show(Event, tag="show"):
    """An order to replace what is on the screen."""

    scene: int
    stimuli: Scene


class Flipped(Event, tag="flip"):
    """A scene reached the screen, `dropped` frames late."""

    scene: int
    dropped: int


class SlideLate(Event, tag="slide_dropped"):
    """The screen dropped some `frames` of one of the `Slides` called `name`, or of its blank."""

    name: str
    slide: int
    frames: int


class Light(Event, tag="light"):
    """The photodiode saw the scene that flipped at `flip_s`."""

    scene: int
    flip_s: float


class Appeared(Event):
    """New stimuli came on. `due_s` is when a timed interval meant them to."""

    names: list[str]
    due_s: float | None


class FixationOn(Appeared, tag="fixation_on"):
    """The central point came on."""


class CuesOn(Appeared, tag="cues_on"):
    """The plan's options came on."""


class SceneOn(Appeared, tag="scene_on"):
    """Any other stimuli came on."""


# What the animal did


class Watching(Event, tag="watching"):
    """What the trial now waits for, and what the animal must keep. It stands until the next."""

    conditions: tuple[Condition, ...]
    guards: tuple[Condition, ...]
    name: str = ""
    """The wait's name, which is "choice" for the trial's choice."""
    correct: int | None = None
    """Which of the conditions is the right one."""
    p_correct: float | None = None
    """On a bench, the task's own chance that the animal meets that one."""
    places: dict[str, str] | None = None
    """Where the options really are, if not where the plan put them."""


class Response(Event, tag="response"):
    """A wait was met, by a target's name or a word such as `released` or `timeout`."""

    name: str
    value: str
    device: str
    x_deg: float | None = None
    y_deg: float | None = None


class FixationAcquired(Event, tag="fixation_acquired"):
    """The pointer reached the central point. `t` is its first sample in the window."""

    name: str


class TargetAcquired(Event, tag="target_acquired"):
    """The pointer reached a target that is not one of the plan's options."""

    name: str


class Choice(Event, tag="choice"):
    """The trial's choice was made."""

    choice: str
    side: str


class Held(Event, tag="held"):
    """A hold was completed. It was `graced` if a blink or an excursion made it outlast `due_s`."""

    name: str
    due_s: float
    decided_s: float
    graced: bool


class Miss(Event, tag="miss"):
    """A press outside every window."""

    x_deg: float
    y_deg: float


class Abort(Event, tag="abort"):
    """The animal failed the attempt."""

    result: str


# What the animal got


class Outcome(Event, tag="outcome"):
    """The one outcome, which completes a trial."""

    outcome: OutcomeKind
    correct: bool | None


class Reward(Event, tag="reward"):
    """An order to give fluid. It is on disk before the device is told."""

    reward: int
    ml: float
    duration_s: float
    manual: bool
    line: str | None = None


class Delivered(Event, tag="delivery"):
    """The device's answer to a reward. With `host`, recovery wrote it after a kill."""

    reward: int
    status: Literal["confirmed", "refused", "unknown"]
    detail: str
    ml: float
    manual: bool
    host: bool = False


class Pulse(Event, tag="pulse"):
    """An order for a pulse, or a train of `count` of them, on a TTL output."""

    pulse: int
    name: str
    for_s: float
    delay_s: float
    count: int = 1
    hz: float | None = None

    @property
    def train(self) -> Train:
        """What the board is asked for."""
        return Train(self.for_s, self.delay_s, self.count, self.hz)


class CancelPulses(Event, tag="cancel_pulses"):
    """An order to drop an output's waiting trains, and to cut its running one."""

    name: str


class PulseEnded(Event, tag="pulse_end"):
    """The board's report on a train: `count` pulses rose, and were high for `on_s` in all.

    If its status is `unknown`, both are 0 and mean nothing.
    """

    pulse: int
    name: str
    status: Literal["done", "cut", "refused", "unknown"]
    count: int
    on_s: float


class Started(Event, tag="started"):
    """By the board's own stamp, a reward's valve opened, or a pulse began on the output `name`."""

    kind: Literal["reward", "pulse"]
    number: int
    name: str = ""


class Play(Event, tag="play"):
    """An order to play a sound file."""

    path: str


class Tone(Event, tag="tone"):
    """An order to play a tone."""

    hz: float
    duration_s: float


class Noise(Event, tag="noise"):
    """An order to play a burst of noise."""

    db_spl: float
    duration_s: float


# The operator


class Command(Event, tag="operator"):
    """A command, and why it was `refused` if it was."""

    action: Action
    key: str = ""
    value: Any = None
    refused: str = ""
    applies: str = ""
    """When an edit will reach the animal, as in "the next block"."""


class SettingsChanged(Event, tag="settings"):
    """Edits took effect. `settings` holds all of them."""

    changed: dict[str, Any]
    settings: dict[str, Any]


class GazeOffset(Event, tag="gaze_offset"):
    """Gaze was recentred. `drift_deg` is the part of the offset that drift correction added."""

    offset_deg: Point
    drift_deg: Point


class CalibrationEnd(Event, tag="calibration_end"):
    """An eye calibration in a pause is over. If it was saved, `plane` now maps gaze."""

    detail: str
    plane: dict[str, Any] | None = None


class Proposal(Event, tag="proposal"):
    """The curriculum proposes a stage, or the protocol that it leads to."""

    stage: str


class StageBegan(Event, tag="stage"):
    """A confirmed stage began."""

    stage: str
    settings: dict[str, Any]


class Alarm(Event, tag="alarm"):
    """Something needs the operator. Of `kind` "device", it names the `device` that is lost."""

    kind: str
    detail: str
    device: str = ""


class DeviceBack(Event, tag="device_back"):
    """A lost device is working again."""

    device: str


# What the engine has no part in, and replay therefore does not expect


class HostRecord(Event, kw_only=True):
    """A record made around the engine."""

    host: Literal[True] = True
    """The engine did not make this record, so replay does not compare it."""


class Opening(HostRecord, kw_only=True):
    """The first record of a run. `gaze_hz` is None if the pointer reports only changes."""

    rules: int
    """The version of the engine's rules that decided this run."""
    release: str = ""
    """A release that has those rules."""
    run: int = 1
    pointer: PointerName
    gaze_hz: float | None
    refresh_hz: float
    reward_device: str = "virtual"
    lead_in_s: float = 1.0
    """How long the first trial waits."""
    origin_s: float = 0.0
    """LSL's clock at time 0."""


class SessionStart(Opening, tag="session_start", kw_only=True):
    """The first run begins."""


class Resumed(Opening, tag="resumed", kw_only=True):
    """A later run begins, after a gap."""

    gap_s: float


class InputRecord(HostRecord, tag="input"):
    """An input to the engine, and how many of this run's gaze samples came before it."""

    input: str
    samples: int
    fields: dict[str, Any]


class Sent(HostRecord, tag="sent"):
    """A reward was handed to its device, this long after the input that decided it."""

    delay_s: float


class Frames(HostRecord, tag="frames"):
    """Some flips of a scene that moves, from the one at `t` on, and what each showed."""

    scene: int
    times_s: list[float]
    frames: dict[int, list[int]]
    """Each moving stimulus's frame on each flip, by its index in the scene."""
    places: dict[int, list[Point]] = {}
    """Likewise, the centre of each stimulus that is `moving`, `along` a path or `following`."""


class Sync(HostRecord, tag="sync"):
    """The sync line rose."""


class Code(HostRecord, tag="code"):
    """The board strobed a code. `name` is its key in the protocol's table."""

    code: int
    name: str


class Priority(HostRecord, tag="priority"):
    """Whether the system allowed real-time scheduling."""

    real_time: bool


class Restarted(HostRecord, tag="restarted"):
    """A child process died or hung, and was started again."""

    process: str


class ConsoleStatus(HostRecord, tag="console"):
    """The console closed or failed."""

    detail: str


class FaultInjected(HostRecord, tag="fault_injected"):
    """A `--fault` began."""

    kind: str
    for_s: float


def kinds(*bases: type[Event]) -> dict[str, type[Event]]:
    """These types of event and those derived from them, by their names in the journal."""
    found: dict[str, type[Event]] = {}
    for base in bases:
        derived = base.__subclasses__()
        found |= kinds(*derived) if derived else {str(base.__struct_config__.tag): base}
    return found


def plain(value: Any) -> Any:
    """What stands in the journal for a NumPy number, a path, or anything else that JSON lacks."""
    return value.item() if hasattr(value, "item") else str(value)


def name_of(event: Event) -> str:
    """An event's name in the journal."""
    return str(event.__struct_config__.tag)
