"""`choicerig check`: every part of a rig in turn, whatever became of the one before."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial

from analysis.errors import InputError
from hardware import lsl
from hardware.board.driver import Board
from hardware.display import open_display
from hardware.errors import DeviceError
from hardware.gaze.inlet import GazeInlet
from hardware.sound.speaker import Speaker
from hardware.touch.driver import Touchscreen
from hardware.wired import open_device
from hardware.wiring import SIMULATED_STREAM
from rig.config.protocol import AnimalConfig
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.simulation.bench import Bench
from rig.simulation.choice_policy import AnimalSpec
from rig.subjects import calibration_store, registry
from rig.workflows.check import devices, records
from rig.workflows.check.finding import Finding, passed

_LONGEST_SESSION_S = 4 * 3600
_NO_BOARD = Finding("not measured", "It needs the board.")


class RigCheck:
    """Checks each part, from the main thread. No fluid flows, and nothing pulses or sounds."""

    def __init__(self, rig: RigFile, report: Callable[[str, Finding], None]) -> None:
        self._rig, self._report = rig, report
        self._port_is_busy = False
        self._gaze_bytes = 0.0

    @contextmanager
    def _part(self, name: str) -> Iterator[Callable[[Finding], None]]:
        """Yields the function that reports on this part. An error is its failure."""
        try:
            yield partial(self._report, name)
        except (DeviceError, UserError, InputError) as error:
            self._port_is_busy |= name in self._rig.devices and "is busy" in str(error)
            self._report(name, Finding("FAILED", str(error)))

    def run(self, subject_id: str | None, protocol: str | None, seconds: float) -> None:
        """Watch the tracker and the inputs for `seconds` each."""
        rig, subject = self._rig, None
        if rig.clock == "real":
            lsl.configure(rig.lsl)
            with ExitStack() as stack:
                self._devices(stack, seconds)
        else:
            self._report("devices", Finding("not measured", "A rig in virtual time has none."))
        self._report("disk", records.disk(rig, self._gaze_bytes))
        if subject_id is not None:
            with self._part("animal") as report:
                subject = (registry.simulated if rig.bench else registry.real)(rig.data, subject_id)
                report(records.welfare(subject))
        if subject:
            with self._part("protocol") as report:
                report(records.next_session(rig, subject, protocol))
        for store in calibration_store.stores(rig, subject) if rig.clock == "real" else ():
            with self._part(f"{store.line or store.kind} calibration") as report:
                if store.kind == "eye" and subject is None:
                    text = "Each animal has its own. Name one with --subject."
                    report(Finding("not measured", text))
                else:
                    report(records.calibration(store, store.usable()))
        for line, reward in rig.lines.items():
            if reward.reservoir_ml or reward.driver in ("solenoid", "peristaltic"):
                with self._part(f"{line or 'reward'} reservoir") as report:
                    report(records.reservoir(rig, line))

    def _devices(self, stack: ExitStack, seconds: float) -> None:
        rig = self._rig

        @cache
        def bench() -> Bench:
            spec = AnimalSpec(AnimalConfig(), "gaze", 0)
            return stack.enter_context(closing(Bench(rig, spec, every_device=True)))

        board = None
        for name, config in rig.devices.items():
            with self._part(name) as report:
                port = bench().ports[name] if config.driver == "simulated" else None
                device = stack.enter_context(closing(open_device(rig, name, {}, port)))
                if isinstance(device, Board):
                    board = devices.WatchedBoard(device, config.driver)
                where = "" if port else f" on {config.port}"
                report(passed(config.driver, f"Answered{where}: {device.identity}."))
        if rig.the_board:
            with self._part("codes and sync") as report:
                report(board.pins(seconds) if board else _NO_BOARD)
        for name, wiring in rig.inputs.items():
            with self._part(f"input {name}") as report:
                if wiring.source_id:
                    simulated = bench().inputs_id if wiring.source_id == SIMULATED_STREAM else None
                    report(devices.lsl_input(name, wiring, simulated, seconds))
                elif wiring.key:
                    report(Finding("simulated", f"The {wiring.key} key stands in for it."))
                else:
                    report(board.input(name, wiring) if board else _NO_BOARD)
        for name, out in rig.outputs.items():
            text = f"On {out.pin}, which the board caps at {out.max_on_s:g} s. It was not pulsed."
            self._report(f"output {name}", passed(board.driver, text) if board else _NO_BOARD)
        self._pointers_and_sound(bench, seconds)
        self._screen(stack, board)

    def _pointers_and_sound(self, bench: Callable[[], Bench], seconds: float) -> None:
        rig = self._rig
        if gaze := rig.gaze:
            with self._part("gaze") as report:
                source_id = bench().source_id if gaze.driver == "simulated" else None
                inlet = GazeInlet(gaze, rig.screen, None, source_id=source_id, raw=True)
                with closing(inlet):
                    self._gaze_bytes = devices.gaze_bytes_per_s(inlet) * _LONGEST_SESSION_S
                    report(devices.tracker(gaze, inlet, seconds))
        if rig.touch and rig.touch.driver == "window":
            text = "A USB touchscreen cannot be asked. `choicerig calibrate touch` tries it."
            self._report("touch", Finding("not measured", text))
        elif touch := rig.touch:
            with self._part("touch") as report:
                port = bench().ports["touch"] if touch.driver == "simulated" else None
                Touchscreen(touch, rig.screen, None, port).close()
                where = "" if port else f" on {touch.port}"
                report(passed(touch.driver, f"Answered{where}: {touch.panel} panel."))
        if sound := rig.sound:
            with self._part("sound") as report:
                Speaker(sound, None, mute_noise=True).close()
                text = f"The output '{sound.device}' opens. Nothing was played."
                report(passed(sound.driver, "Silent." if sound.driver == "simulated" else text))

    def _screen(self, stack: ExitStack, board: devices.WatchedBoard | None) -> None:
        rig, display = self._rig, None
        with self._part("screen") as report:
            if self._port_is_busy:
                text = "The reward port is busy, so an animal may be working at this screen."
                report(Finding("not measured", text))
            else:
                edges = board.light_edges if board and board.board.has_light else None
                display = open_display(rig.screen, bench=rig.bench, photodiode=edges)
                stack.callback(display.close)
                report(devices.screen(rig, display))
        with self._part("flip to light") as report:
            if display is None or board is None:
                report(Finding("not measured", "It needs the screen and the board."))
            elif rig.screen.driver == "simulated":
                report(Finding("not measured", "A simulated screen gives no light."))
            else:
                report(devices.light(rig, display, board))
