"""`choicerig check`: every part of a rig in turn, whatever became of the one before."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

from hardware import lsl
from hardware.board.driver import Board
from hardware.display import Display, open_display
from hardware.errors import DeviceError
from hardware.gaze import open_gaze
from hardware.sound.speaker import open_speaker
from hardware.touch.driver import open_touch
from hardware.wired import open_device
from hardware.wiring import SIMULATED_STREAM
from rig.config.animal import AnimalConfig
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.simulation.bench import Bench
from rig.simulation.choice_policy import AnimalSpec
from rig.subjects import calibration_store, registry
from rig.subjects.ledger import alerts, read_ledger
from rig.subjects.registry import Subject
from rig.workflows.check import devices, records, wired
from rig.workflows.check.finding import Finding, passed

_LONGEST_SESSION_S = 4 * 3600


def check_rig(rig: RigFile, subject_id: str | None, seconds: float) -> Iterator[Finding]:
    """Check each part, from the main thread. No fluid flows, and nothing pulses or sounds."""
    with ExitStack() as stack:
        check = _Check(rig, stack)
        steps: dict[str, Callable[[], Finding]] = {}
        if rig.clock == "real":
            lsl.configure(rig.lsl)
            steps |= {name: partial(check.device, name) for name in rig.devices}
            steps |= {"codes and sync": partial(check.pins, seconds)} if rig.the_board else {}
            steps |= {f"input {name}": partial(check.input, name, seconds) for name in rig.inputs}
            steps |= {f"output {name}": partial(check.output, name) for name in rig.outputs}
            steps |= {"gaze": partial(check.gaze, seconds)} if rig.gaze else {}
            steps |= {"touch": check.touch} if rig.touch else {}
            steps |= {"sound": check.sound} if rig.sound else {}
            steps |= {"screen": check.screen, "flip to light": check.light}
        else:
            yield Finding("devices", "not measured", "A rig in virtual time has none.")
        steps["disk"] = lambda: records.disk(rig, check.gaze_bytes)
        if subject_id is not None:
            steps["animal"] = partial(check.animal, subject_id)
        sections = (rig.gaze, rig.touch, rig.joystick, rig.reward, rig.sound)
        for kind, section in zip(calibration_store.KINDS, sections, strict=True):
            if section and rig.clock == "real":
                steps[f"{kind} calibration"] = partial(check.calibration, kind)
        for line in rig.rewards if rig.clock == "real" else ():
            steps[f"{line} calibration"] = partial(check.calibration, "valve", line)
        for name, reward in rig.lines.items():
            if reward.reservoir_ml or reward.driver in ("solenoid", "peristaltic"):
                steps[f"{name or 'reward'} reservoir"] = partial(records.reservoir, rig, name)
        for part, step in steps.items():
            try:
                yield step()
            except (DeviceError, UserError) as error:
                yield Finding(part, "FAILED", str(error))


class _Check:
    """The steps of the check, with what each opens or learns for those after it."""

    def __init__(self, rig: RigFile, stack: ExitStack) -> None:
        self._rig, self._stack = rig, stack
        self._started_bench: Bench | None = None
        self._board: wired.WatchedBoard | None = None
        self._display: Display | None = None
        self._subject: Subject | None = None
        self._in_use = False
        self.gaze_bytes = 0.0

    def _bench(self) -> Bench:
        if self._started_bench is None:
            bench = Bench(self._rig, AnimalSpec(AnimalConfig(), "gaze", 0), every_device=True)
            self._started_bench = self._stack.enter_context(closing(bench))
        return self._started_bench

    def device(self, name: str) -> Finding:
        config = self._rig.devices[name]
        port = self._bench().ports[name] if config.driver == "simulated" else None
        try:
            device = self._stack.enter_context(closing(open_device(self._rig, name, {}, port)))
        except DeviceError as error:
            self._in_use |= "is busy" in str(error)
            raise
        if isinstance(device, Board):
            self._board = wired.WatchedBoard(device, config.driver)
        where = "" if port else f" on {config.port}"
        return passed(name, config.driver, f"Answered{where}: {device.identity}.")

    def pins(self, seconds: float) -> Finding:
        if self._board is None:
            return Finding("codes and sync", "not measured", "It needs the board.")
        return self._board.pins(seconds)

    def input(self, name: str, seconds: float) -> Finding:
        config = self._rig.inputs[name]
        if config.source == "lsl":
            simulated = self._bench().inputs_id if config.source_id == SIMULATED_STREAM else None
            return wired.lsl_input(name, config, simulated, seconds)
        if config.key:
            return Finding(f"input {name}", "simulated", f"The {config.key} key stands in for it.")
        if self._board is None:
            return Finding(f"input {name}", "not measured", "It needs the board.")
        return self._board.input(name, config)

    def output(self, name: str) -> Finding:
        if self._board is None:
            return Finding(f"output {name}", "not measured", "It needs the board.")
        config = self._rig.outputs[name]
        text = f"On {config.pin}, which the board caps at {config.max_on_s:g} s. It was not pulsed."
        return passed(f"output {name}", self._board.driver, text)

    def gaze(self, seconds: float) -> Finding:
        config = self._rig.gaze
        assert config is not None
        source_id = self._bench().source_id if config.driver == "simulated" else None
        inlet = open_gaze(config, self._rig.screen, None, source_id=source_id, raw=True)
        with closing(inlet):
            self.gaze_bytes = devices.gaze_bytes_per_s(inlet) * _LONGEST_SESSION_S
            return devices.tracker(config, inlet, seconds)

    def touch(self) -> Finding:
        config = self._rig.touch
        assert config is not None
        if config.driver == "window":
            text = "A USB touchscreen cannot be asked. `choicerig calibrate touch` tries it."
            return Finding("touch", "not measured", text)
        port = self._bench().ports["touch"] if config.driver == "simulated" else None
        open_touch(config, self._rig.screen, None, port).close()
        where = "" if port else f" on {config.port}"
        return passed("touch", config.driver, f"Answered{where}: {config.panel} panel.")

    def sound(self) -> Finding:
        config = self._rig.sound
        assert config is not None
        open_speaker(config, None, mute_noise=True).close()
        if config.driver == "simulated":
            return Finding("sound", "simulated", "Silent.")
        return Finding("sound", "ok", f"The output '{config.device}' opens. Nothing was played.")

    def screen(self) -> Finding:
        if self._in_use:
            text = "The reward port is busy, so an animal may be working at this screen."
            return Finding("screen", "not measured", text)
        board = self._board
        edges = board.light_edges if board and board.board.has_light else None
        display = open_display(self._rig.screen, bench=self._rig.bench, photodiode=edges)
        self._display = self._stack.enter_context(closing(display))
        return devices.screen(self._rig, display)

    def light(self) -> Finding:
        if self._display is None or self._board is None:
            return Finding("flip to light", "not measured", "It needs the screen and the board.")
        if self._rig.screen.driver == "simulated":
            return Finding("flip to light", "not measured", "A simulated screen gives no light.")
        return wired.light(self._rig, self._display, self._board)

    def animal(self, subject_id: str) -> Finding:
        rig = self._rig
        subject = (registry.simulated if rig.bench else registry.real)(rig.data, subject_id)
        self._subject = subject
        if subject.exists:
            with subject.locked():
                pass
        ledger = read_ledger(subject)
        if found := alerts(ledger):
            return Finding("animal", "warning", " ".join(found))
        text = f"{subject.id} has had {ledger.today.total_ml:.2f} mL today."
        if ledger.today.minimum_ml is None and not rig.bench:
            remedy = "Record its weight and daily minimum: `choicerig subject show` says how."
            return Finding("animal", "warning", f"{text} Its top-up cannot be known. {remedy}")
        return Finding("animal", "simulated" if rig.bench else "ok", text)

    def calibration(self, kind: calibration_store.Kind, line: str | None = None) -> Finding:
        if kind == "eye" and self._subject is None:
            text = "Each animal has its own. Name one with --subject."
            return Finding("eye calibration", "not measured", text)
        record = calibration_store.usable(self._rig, kind, self._subject, line)
        return records.calibration(self._rig, kind, record, self._subject, line)
