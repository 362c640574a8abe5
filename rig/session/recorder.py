"""Put the engine's inputs and events on disk, in their order."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hardware.signals import Reading, Touch
from rig.engine.inputs import Input, as_record
from rig.engine.setup import Setup
from rig.events import Event, Opening
from rig.session import journal, readings, samples
from rig.session.disk import append, open_lines


class Recorder:
    """Writes one run. Any method may raise OSError, and then no order may be carried out."""

    def __init__(
        self, folder: Path, setup: Setup, opening: Opening, channels: Sequence[str], dtype: str
    ) -> None:
        self.journal = open_lines(folder / journal.NAME)
        self._waiting: list[Event] = [opening]
        self._inputs = {name: number for number, name in enumerate(setup.rig.inputs)}
        self._analogue = {name for name, each in setup.rig.inputs.items() if each.analogue}
        self._levels = 0
        layouts = {"gaze": (channels, dtype), "touch": (samples.TOUCH_CHANNELS, "f4")}
        used = {name: layouts[name] for name in setup.protocol.pointers if name in layouts}
        if self._inputs:
            used["inputs"] = readings.CHANNELS, "f8"
        self.files = {
            name: samples.SampleFile(samples.path(folder, name, opening.run), *layout)
            for name, layout in used.items()
        }
        """The raw samples of "gaze", "touch" and "inputs", as far as they are in use."""
        self.write(())

    def input(self, at: float, signal: Input) -> None:
        """Note an input. It is written with the events that it brings."""
        gaze = self.files.get("gaze")
        count = self._levels + (gaze.count if gaze else 0)
        if isinstance(signal, Touch):
            raw = signal.raw_x, signal.raw_y, samples.TOUCH_KINDS.index(signal.kind)
            self.files["touch"].add(signal.time_s, at, signal.x_deg, signal.y_deg, raw)
        elif isinstance(signal, Reading):
            self.level(at, signal, count if signal.name in self._analogue else readings.EDGE)
            if signal.name in self._analogue:  # too many for the journal
                self._levels += 1
                return
        self._waiting.append(as_record(at, signal, count))

    def level(self, at: float, reading: Reading, place: int = readings.UNJUDGED) -> None:
        """Keep a sample of an input. By default, one that the engine is not given."""
        raw = self._inputs[reading.name], reading.value, place
        self.files["inputs"].add(reading.time_s, at, 0.0, 0.0, raw)

    def write(self, events: Sequence[Event]) -> list[bytes]:
        """Write events, after the samples that led to them. Returns their JSON."""
        lines = [*map(journal.encode, self._waiting), *map(journal.encode, events)]
        self._waiting = []
        if lines:
            self._flush()
            append(self.journal, b"\n".join(lines) + b"\n")
        return lines[len(lines) - len(events) :]

    def warm_up(self, events: Sequence[Event]) -> None:
        """Make the next `write` quicker, by doing all of it but writing these events."""
        for event in events:
            journal.encode(event)
        self._flush()

    def _flush(self) -> None:
        for each in self.files.values():
            each.flush()

    def sync(self) -> None:
        """Wait for the disk, against a power cut. This is slow: keep it off the deciding thread."""
        for file in (*(each.file for each in self.files.values()), self.journal):
            os.fsync(file.fileno())

    def close(self) -> None:
        """Write what is left, if the disk allows."""
        with self.journal, ExitStack() as stack, suppress(OSError):
            for each in self.files.values():
                stack.enter_context(each.file)
            self._flush()
            self.sync()
