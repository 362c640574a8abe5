"""Builds the real sketch, and runs it in simavr behind the Python simulator's interface."""

import ctypes
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from hardware.board.pins import LIGHT, PINS, WATCHED
from tests.helpers.support import ROOT, lacking

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
SKETCH = ROOT / "hardware/firmware/reward_board/reward_board.ino"
STROBE, SYNC, CODE_PINS = "D10", "A2", [f"D{number}" for number in range(2, 10)]
_FITTED = "A1"
_CHIPS = {"uno": ("atmega328p", "standard"), "mega": ("atmega2560", "mega")}


def _ports(prefix, first, ports):
    return {f"{prefix}{first + i}": (p[0].encode(), int(p[1])) for i, p in enumerate(ports.split())}


# The chip's port and bit behind each pin, from the boards' schematics.
_PINS = {
    "uno": _ports("D", 2, "D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5")
    | _ports("A", 0, "C0 C1 C2 C3 C4 C5"),
    "mega": _ports("D", 2, "E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7")
    | _ports("A", 0, "F0 F1 F2 F3 F4 F5")
    | _ports("D", 22, "A0 A1 A2 A3 A4 A5 A6 A7 C7 C6 C5 C4 C3 C2 C1 C0"),
}
_SERIAL = -1
_Report = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.c_double)


def build(folder, model):
    for present, package in [
        (shutil.which("avr-gcc"), "gcc-avr"),
        (ARDUINO.exists(), "arduino-core-avr"),
        (shutil.which("cc"), "gcc"),
        (Path("/usr/include/simavr").exists(), "libsimavr-dev"),
        (Path("/usr/include/libelf.h").exists(), "libelf-dev"),
    ]:
        if not present:
            lacking(f"the system package {package}")
    core, (chip, variant) = ARDUINO / "cores/arduino", _CHIPS[model]
    flags = f"-mmcu={chip} -DF_CPU=16000000L -DDECIMAL_DIG=9 -Os -ffunction-sections"
    avr = ["avr-gcc", *flags.split(), "-I", core, "-I", ARDUINO / "variants" / variant]
    cpp = [*avr, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    c_files = [core / f"{name}.c" for name in ("wiring", "wiring_digital", "hooks")]
    names = ("main", "HardwareSerial", "HardwareSerial0", "Print", "WMath", "abi")
    cpp_files = [core / f"{name}.cpp" for name in names]
    objects = [f"{file.stem}.o" for file in (SKETCH, *c_files)]
    emulator = Path(__file__).with_suffix(".c")
    for command in (
        [*cpp, "-Wall", "-Wextra", "-Werror", "-c", "-x", "c++", SKETCH],
        [*avr, "-c", *c_files],
        [*cpp, "-Wl,--gc-sections", *cpp_files, *objects, "-o", "sketch.elf"],
        ["cc", "-O2", "-shared", "-fPIC", emulator, "-lsimavr", "-o", "arduino.so"],
    ):
        subprocess.run(command, cwd=folder, check=True)
    return folder, model


class Arduino:
    """One at a time for each build. Its clock starts at `start_s` on the caller's, at this `rate`.

    `edges` has the times, on its own clock, at which each output rose and fell. With `idling`
    it can keep up with real time, but notices inputs and the ends of pulses up to 0.8 ms late.
    """

    def __init__(self, built, start_s=0.0, rate=1.0, *, idling=False):
        folder, model = built
        self.edges, self.pins = defaultdict(list), _PINS[model]
        self._names, self._levels = list(self.pins), {}
        self._in, self._out = b"", bytearray()
        self._start_s, self._rate, self._idling = start_s, rate, idling
        self._report = _Report(self._record)
        self._avr = ctypes.CDLL(str(folder / "arduino.so"))
        self._avr.power_on(_CHIPS[model][0].encode(), bytes(folder / "sketch.elf"), self._report)
        for number, (pin, (port, bit)) in enumerate(self.pins.items()):
            if pin in (*WATCHED, _FITTED):
                self._drive(pin, True)
            else:
                self._avr.trace_pin(ord(port), bit, number)
        self._avr.run_to_clock_start.restype = ctypes.c_double
        self.boot_s = self._avr.run_to_clock_start()
        """The time before the firmware starts its clock, mostly spent clearing its memory."""

    def _record(self, number, value, time_s):
        if number == _SERIAL:
            self._out.append(value)
        elif bool(value) != len(edges := self.edges[self._names[number]]) % 2:
            edges.append(time_s)

    def _run_to(self, now_s):
        end_s = max(0, now_s - self._start_s) * self._rate
        sent = self._avr.run_to(ctypes.c_double(end_s), self._in, len(self._in), self._idling)
        assert sent >= 0, "the firmware crashed"
        self._in = self._in[sent:]

    def _drive(self, pin, high):
        self._levels[pin] = high
        port = self.pins[pin][0]
        bits = {self.pins[p][1]: v for p, v in self._levels.items() if self.pins[p][0] == port}
        mask, levels = sum(1 << bit for bit in bits), sum(v << bit for bit, v in bits.items())
        self._avr.drive_port(ord(port), mask, levels)

    def step(self, now_s, received):
        self._run_to(now_s)
        self._in, out = self._in + received, bytes(self._out)
        self._out.clear()
        return out

    def set_pin(self, pin, high, time_s=0.0):
        self._run_to(time_s)
        self._drive(pin, high)
        if pin == LIGHT:
            self._drive(_FITTED, False)

    def set_volts(self, pin, volts, time_s=0.0):
        self._run_to(time_s)
        self._avr.drive_analogue(int(pin[1:]), round(1000 * volts))

    def take_flows(self):
        return []

    def flowing(self, now_s):
        lines = (*PINS["solenoid"], *PINS["peristaltic"])
        return any(len(self.edges[pin]) % 2 for pin in lines)

    def reset(self):
        self._avr.press_reset()

    def pulses_ms(self, pin):
        edges = self.edges[pin]
        return [1000 * (end - start) for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def codes(self):
        """What a recorder reads from the eight lines at each rise of the strobe."""
        return [
            sum(
                sum(t <= time_s for t in self.edges[pin]) % 2 << bit
                for bit, pin in enumerate(CODE_PINS)
            )
            for time_s in self.edges[STROBE][::2]
        ]
