"""Converts the board's timestamps to the host's clock. No I/O.

The board stamps each ping as it arrives. The outward trip has a minimum delay that recurs, whereas
the return trip also waits for the USB bridge's timer and for our reader. So the conversion is the
line through the fastest arrivals in the oldest and the newest third of the pings. Only the last
half minute is kept, because the board's resonator drifts as it warms.
"""

from collections import deque
from math import inf

from hardware.board.limits import CLOCK_ERROR
from hardware.board.wire import BAUD, FRAME_BYTES, WRAP_US, signed_us

_SECONDS_KEPT = 30
_SETTLED_S = 5.0
"""Pings over this long give the rate as well as any earlier connection did."""
_FRAME_S = 10 * FRAME_BYTES / BAUD

_Ping = tuple[float, float]
"""When the board stamped it, and the host's time of sending less that."""


class BoardClock:
    """Converts the microseconds of one connection, which wrap every 72 minutes.

    `drift_ppm`, which an earlier connection measured over `measured_s`, stands until this one has
    lasted as long.
    """

    def __init__(self, drift_ppm: float | None = None, measured_s: float = _SETTLED_S) -> None:
        self._micros: int | None = None
        self._kept: deque[_Ping] = deque(maxlen=_SECONDS_KEPT)
        self._fresh: list[_Ping] = []
        self._first_s = self._fitted_s = self._offset_s = 0.0
        self._drift = -(drift_ppm or 0) / 1e6
        self._measure_from_s = 0.1 if drift_ppm is None else measured_s
        self.age_s = 0.0
        """For how long it has been followed."""
        self.error_s = inf
        """Half the quickest round trip: about the furthest that a converted time can be off."""

    @property
    def drift_ppm(self) -> float:
        """How much faster the board's clock runs than the host's."""
        return -1e6 * self._drift

    def for_next_connection(self) -> "BoardClock":
        """A new clock that starts from the best rate so far, however short this connection was."""
        return BoardClock(self.drift_ppm, min(_SETTLED_S, max(self._measure_from_s, self.age_s)))

    def observe(self, asked_s: float, stamp: int, answered_s: float) -> None:
        """Take a ping's round trip."""
        if self._micros is None:
            self._micros, self._first_s = stamp, stamp / 1e6
        board_s = self._unwrap(stamp)
        self._micros, self.age_s = round(board_s * 1e6), board_s - self._first_s
        self.error_s = min(self.error_s, (answered_s - asked_s) / 2)
        self._fresh.append((board_s, asked_s - board_s))
        # The quickest of each second is kept, and more at first, while there are few to fit.
        if board_s >= self._fitted_s + min(1.0, self.age_s / 10):
            self._kept.append(max(self._fresh, key=self._offset_of))
            self._fresh, self._fitted_s = [], board_s
            self._fit()

    def host_s(self, stamp: int) -> float:
        """The host's time for a recent stamp."""
        board_s = self._unwrap(stamp)
        return board_s + self._offset_s + self._drift * (board_s - self._fitted_s)

    def stamp(self, host_s: float) -> int:
        """What the board's clock will read at this time."""
        since_s = (host_s - self._offset_s - self._fitted_s) / (1 + self._drift)
        return round(1e6 * (self._fitted_s + since_s)) % WRAP_US

    def _unwrap(self, stamp: int) -> float:
        last = self._micros or 0
        return (last + signed_us(stamp - last)) / 1e6

    def _offset_of(self, ping: _Ping) -> float:
        return ping[1] - self._drift * (ping[0] - self._fitted_s)

    def _fit(self) -> None:
        kept = self._kept
        third_s = (kept[-1][0] - kept[0][0]) / 3
        if third_s > 0 and self.age_s > self._measure_from_s:
            old = max((p for p in kept if p[0] <= kept[0][0] + third_s), key=self._offset_of)
            new = max((p for p in kept if p[0] >= kept[-1][0] - third_s), key=self._offset_of)
            self._drift = max(-CLOCK_ERROR, min(CLOCK_ERROR, (new[1] - old[1]) / (new[0] - old[0])))
        # A ping's least delay is its time on the wire, unless round trips show that there is none.
        self._offset_s = max(map(self._offset_of, kept)) + min(_FRAME_S, self.error_s)
