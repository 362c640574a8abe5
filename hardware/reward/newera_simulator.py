"""A New Era syringe pump with a one-phase program. It knows what our driver sends, and no more."""

import re
from math import inf, pi

from hardware.reward.dosing import Flow
from hardware.reward.newera_wire import ETX, STX, number, packet, unpack

_COMMAND = re.compile(r"(\d*)([A-Z]{0,3})(.*)", re.DOTALL)
_NUMBER = re.compile(r"(?=(?:\.?\d){1,4}\.?$)\d*(\.\d{0,3})?")
_ML = {"ML": 1.0, "UL": 1e-3}
_FASTEST_MM_PER_S = 0.85
_PACKET_GAP_S = 0.5


class SyringePumpSimulator:
    """A pump with no I/O or clock of its own. Like a real one, it never stops at a volume of 0."""

    def __init__(self, address: int = 0) -> None:
        self._address = address
        self._flows: list[Flow] = []
        self._now_s = self._heard_s = self._byte_s = 0.0
        self.total_ml = self._left_ml = self._volume = 0.0
        self._diameter_mm = 10.0
        self._ml_per_s = 0.01
        self._unit = "ML"
        self._link_timeout_s = 0.0
        self.loses_next_ack = False
        """Set this to have it give the next reward, but lose the answer to it."""
        self._held = self._out = b""
        self.reset()

    def step(self, now_s: float, received: bytes) -> bytes:
        """Run up to `now_s`, take the host's bytes, and return the device's."""
        watched = self._link_timeout_s and not self._alarm and not received
        silent_s = self._heard_s + self._link_timeout_s if watched else inf
        self._pump(max(0, min(now_s, silent_s) - self._now_s))
        self._now_s = now_s
        if now_s >= silent_s:
            self.raise_alarm("T", "S")
        if received:
            self._held = (self._held if now_s < self._byte_s + _PACKET_GAP_S else b"") + received
            self._byte_s = now_s
            self._read_requests()
        out, self._out = self._out, b""
        return out

    def take_flows(self) -> list[Flow]:
        """Each flow that has started since the last call."""
        taken, self._flows = self._flows, []
        return taken

    def reset(self) -> None:
        """Lose power for a moment."""
        self._held = self._out = b""
        self._counted_ml = 0.0
        self.raise_alarm("R", "S")

    def raise_alarm(self, alarm: str, status: str) -> None:
        """Such as "S", a stall, which leaves the status "P"."""
        self._alarm, self._status = alarm, status
        if self._link_timeout_s:
            self._say(f"A?{alarm}")

    def _pump(self, seconds: float) -> None:
        if self._status == "I":
            ml = min(self._left_ml, seconds * self._ml_per_s)
            self._left_ml -= ml
            self._counted_ml += ml
            self.total_ml += ml
            if self._left_ml <= 0:
                self._status = "S"

    def _say(self, text: str) -> None:
        text = f"{self._address:02d}{text}"
        self._out += packet(text) if self._link_timeout_s else STX + text.encode() + ETX

    def _read_requests(self) -> None:
        while (rest := self._held.partition(STX)[2]) and len(rest) >= rest[0]:
            text, self._held = unpack(STX + rest[: rest[0]]), rest[rest[0] :]
            if text is None:
                self._say(f"{self._status}?COM")
            else:
                self._answer(text)

    def _answer(self, text: str) -> None:
        request = _COMMAND.fullmatch(text.upper().replace(" ", ""))
        assert request is not None
        if int(request[1] or 0) != self._address:
            return
        self._heard_s = self._now_s
        if self._alarm:
            self._say(f"A?{self._alarm}")
            self._alarm = ""
            return
        data = self._handle_command(request[2], request[3])
        if request[2] == "RUN" and self.loses_next_ack:
            self.loses_next_ack = False
        else:
            self._say(self._status + data)

    def _handle_command(self, name: str, argument: str) -> str:
        value = float(argument) if _NUMBER.fullmatch(argument) else None
        if self._status == "I" and name in ("RUN", "DIA", "PHN", "FUN", "VOL", "DIR", "CLD"):
            return "?NA"
        match name, argument:
            case ("", "") | ("PHN", "1" | "2") | ("FUN", "RAT" | "STP") | ("DIR", "INF"):
                pass
            case "VER", "":
                return "NE1000V3.928"
            case "RUN", "":
                if self._status != "P":
                    self._left_ml = self._volume * _ML[self._unit] or inf
                self._status = "I"
                seconds = self._left_ml / self._ml_per_s
                self._flows.append(Flow(self._now_s, seconds, self._left_ml))
            case "STP", "":
                self._status = "P" if self._status == "I" else "S"
            case "DIS", "":
                count = min(9999, self._counted_ml / _ML[self._unit])
                return f"I{number(count) if count >= 0.001 else '0.000'}W0.000{self._unit}"
            case "CLD", "INF":
                self._counted_ml = 0.0
            case "VOL", ("ML" | "UL"):
                self._unit = argument
            case "VOL", _ if value is not None:
                self._volume = value
            case "SAF", _ if value is not None and value <= 255:
                self._link_timeout_s = value
            case "DIA", _ if value is not None and 0.1 <= value <= 50:
                self._diameter_mm, self._counted_ml = value, 0.0
            case "RAT", _ if argument.endswith("MM") and _NUMBER.fullmatch(argument[:-2]):
                ml_per_s = float(argument[:-2]) / 60
                if not 0 < ml_per_s <= pi * self._diameter_mm**2 / 4000 * _FASTEST_MM_PER_S:
                    return "?OOR"
                self._ml_per_s = ml_per_s
            case (("VOL" | "SAF" | "DIA" | "RAT"), _):
                return "?OOR"
            case _:
                return "?"
        return ""
