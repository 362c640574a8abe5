"""The same conversations with the real firmware, in simavr, and with its Python twin."""

import random
from itertools import pairwise

import pytest

from hardware.board import wire
from hardware.board.limits import LIMITS, TRAIN_SLOTS
from hardware.board.pins import LIGHT, PINS, TIMED
from hardware.board.simulator import BoardSimulator
from hardware.board.wire import Frame, Refusal
from tests.helpers.arduino import Arduino
from tests.helpers.board_host import FIRST, Host, about, later, nth, pulse
from tests.helpers.reward_bench import flowing

BOOTED = (wire.BOOTED, 0, wire.VERSION)


@pytest.fixture(params=["uno", "mega", "python"])
def stranger(request, built):
    host = Host(BoardSimulator() if request.param == "python" else Arduino(built(request.param)))
    assert host.say() == [BOOTED]
    return host


@pytest.fixture
def host(stranger):
    stranger.greet()
    return stranger


def refused(count, why):
    return (wire.REFUSED, nth(count), why)


def done(count, ms):
    return about(wire.DONE, nth(count), ms)


def test_it_boots_closed_and_pays_nobody_who_has_not_said_hello(stranger):
    assert stranger.say(Frame(wire.PULSE, 1, 50_000)) == [BOOTED]
    assert stranger.open_ms == 0


def test_a_repeat_is_not_paid(host):
    assert host.say(pulse(1, 30), pulse(1, 30), ms=40) == [done(1, 30)]
    assert host.say(pulse(1, 30)) == []
    assert host.say(pulse(2, 10), ms=15) == [done(2, 10)]
    for stale in (1, 0, 3 + wire.ID_WINDOW):
        assert host.say(pulse(stale, 30)) == [refused(stale, Refusal.BAD_ID)]
    assert host.open_ms == pytest.approx(40, abs=2)


@pytest.mark.parametrize("order", [Frame(wire.HELLO, FIRST), Frame(wire.STOP)])
def test_a_hello_or_a_stop_ends_every_pulse_and_those_that_wait(host, order):
    host.say(pulse(1, 500), pulse(2, 500, "A4"), *later(3, 5, host.now_s + 0.03), ms=8)
    cut = [frame.id for frame in host.say(order, ms=40) if frame.kind == wire.CUT]
    assert cut == [nth(1), nth(2), nth(3)]
    assert not flowing(host.board, host.now_s)
    assert nth(3) not in host.opened


def test_a_pulse_cannot_be_stretched_by_another_and_does_not_hold_up_other_pins(host):
    assert host.say(pulse(1, 20), pulse(2, 20), pulse(3, 10, "A5"), ms=40) == [
        refused(2, Refusal.BUSY),
        done(3, 10),
        done(1, 20),
    ]


@pytest.mark.parametrize("use", LIMITS)
def test_length_and_duty_are_capped_and_the_budget_comes_back(host, use):
    pin, limits = PINS[use][0], LIMITS[use]
    longest_ms = 1000 * limits.max_pulse_s
    host.say(Frame(wire.CAP, TIMED.index(pin), 0xFFFFFFFF))  # a cap cannot be raised
    for count, ms in enumerate((0, longest_ms + 0.001, 1e9), 1):
        assert host.say(pulse(count, ms, pin)) == [refused(count, Refusal.LENGTH)]
    assert not host.opened
    # A pulse is charged in full even if it is stopped, which keeps this test short.
    whole, part = divmod(1000 * limits.budget_s, longest_ms)
    for count, ms in enumerate([longest_ms] * int(whole) + [part or 1], 4):
        assert [f.kind for f in host.say(pulse(count, ms, pin), Frame(wire.STOP))] == [wire.CUT]
    host.greet()  # which must not bring the budget back
    ms = 250 * limits.budget_s / 60
    assert host.say(pulse(1, ms, pin), ms=250) == [refused(1, Refusal.DUTY)]
    assert host.say(pulse(2, ms, pin)) == []
    assert nth(2) in host.opened


def test_an_output_keeps_to_the_cap_that_the_host_has_set(host):
    cap = Frame(wire.CAP, TIMED.index("A4"), 10_000)
    assert host.say(cap) == [(wire.SET, *cap[1:])]
    assert host.say(pulse(1, 10.001, "A4"), *later(2, 11, 0), pulse(3, 10, "A4"), ms=20) == [
        refused(1, Refusal.LENGTH),
        refused(2, Refusal.LENGTH),
        done(3, 10),
    ]


def test_a_train_of_delayed_pulses_starts_each_on_time(host):
    starts_s = [host.now_s + 0.07 + 0.004 * i for i in range(TRAIN_SLOTS + 1)]
    orders = [frame for i, at in enumerate(starts_s, 1) for frame in later(i, 2, at)]
    too_many, *heard = host.say(*orders, ms=210)
    assert too_many == refused(len(starts_s), Refusal.TIME)
    assert heard == [about(wire.DONE, nth(i), 2, 150) for i in range(1, len(starts_s))]
    assert list(host.opened.values()) == pytest.approx(starts_s[:-1], abs=0.0002)


def test_only_an_output_can_wait_and_only_for_a_time_that_it_was_told(host):
    soon_s = host.now_s + 0.01
    for count, frames in enumerate(
        [later(1, 5, soon_s, "D11"), later(2, 5, soon_s)[1:], later(3, 5, soon_s + 62)], 1
    ):
        assert host.say(*frames) == [refused(count, Refusal.TIME)]
    assert host.say(Frame(wire.PULSE, nth(4), 12 << 28 | 5000)) == [refused(4, Refusal.NO_PIN)]
    assert not host.opened


def test_all_goes_off_when_the_host_goes_silent_and_garbage_is_no_heartbeat(host):
    waits = later(3, 5, host.now_s + 1.2)
    host.say(Frame(wire.SYNC, 0, 7), pulse(1, 5000, "D12"), pulse(2, 5000, "A4"), *waits, ms=100)
    assert host.say(Frame(wire.PING))[0].kind == wire.PONG
    host.say(ms=500)
    heard = host.say(raw=b"\xa5" * 20, ms=520)
    assert [frame for frame in heard if frame.kind != wire.SYNCED] == [
        about(wire.CUT, nth(1), 1100, 3000),
        about(wire.CUT, nth(2), 1100, 3000),
        (wire.CUT, nth(3), 0),
    ]
    assert not flowing(host.board, host.now_s)
    assert host.say(ms=700) == []  # this seed's next sync pulse is overdue


def test_no_damaged_frame_opens_the_valve_and_the_next_good_one_does(host):
    good = pulse(1, 10).encode()
    flipped = [
        (int.from_bytes(good) ^ 1 << bit).to_bytes(len(good)) for bit in range(8 * len(good))
    ]
    garbage = b"".join(flipped) + random.Random(1).randbytes(1000) + good[:6]
    assert host.say(raw=garbage, ms=200) == []
    assert not host.opened
    assert host.say(raw=good, ms=15) == [done(1, 10)]


def test_a_reset_closes_the_valve_and_is_announced(host):
    host.say(pulse(1, 500))
    host.board.reset()
    assert host.say() == [BOOTED]
    assert host.say(pulse(2, 500)) == [BOOTED]
    assert not flowing(host.board, host.now_s)


def test_a_code_waits_for_the_one_before_and_does_not_disturb_a_pulse(host):
    (first,) = host.say(pulse(1, 10), Frame(wire.CODE, 0, 0xA5), ms=4)
    second, end = host.say(Frame(wire.CODE, 0, 3), ms=15)
    assert (first[:2], second[:2], end) == ((wire.CODED, 0xA5), (wire.CODED, 3), done(1, 10))
    assert second.value - first.value > 2000


def test_a_bouncing_lever_is_one_press_and_one_release_stamped_at_first_contact(host):
    assert [f[:2] for f in host.say(Frame(wire.WATCH, 0, 1))] == [(wire.EDGE, 1), (wire.SET, 0)]
    draw = random.Random(2)
    for high in (False, True) * 10:
        bounces = [draw.random()]
        for _ in range(2 * draw.randint(0, 6)):
            bounces.append(bounces[-1] + draw.uniform(0.12, 1.5))
        first_s = host.wiggle("A3", high, bounces)
        assert host.say(ms=8) == [about(wire.EDGE, high, 1000 * first_s, 200)]


def test_a_spike_is_no_press_but_a_short_ttl_pulse_is(host):
    host.say(Frame(wire.WATCH, 0, 1))
    host.wiggle("A3", False, [0, 0.3])
    assert host.say(ms=8) == []
    start_ms = 1000 * host.wiggle("A3", False, [0, 1])
    assert host.say(ms=8) == [about(wire.EDGE, 0, start_ms), about(wire.EDGE, 1, start_ms + 1)]


def test_it_knows_whether_it_has_a_photodiode_and_stamps_each_edge(host):
    assert not host.greet() & wire.HAS_LIGHT
    host.board.set_pin(LIGHT, False)
    assert host.greet() & wire.HAS_LIGHT
    assert host.say(Frame(wire.WATCH, 0, 16))[0][:2] == (wire.EDGE, 8)
    for high in (True, False):
        at_s = host.wiggle(LIGHT, high, [0.3])
        assert host.say(ms=8) == [about(wire.EDGE, 8 + high, 1000 * at_s)]


def test_the_twin_draws_the_firmwares_sync_intervals_which_the_seed_fixes(built):
    def intervals(board, seed, seconds):
        host = Host(board)
        host.say()
        host.greet()
        heard = host.say(Frame(wire.SYNC, 0, seed))
        for _ in range(2 * seconds):
            heard += host.say(Frame(wire.PING), ms=500)
        stamps = [frame.value / 1e6 for frame in heard if frame.kind == wire.SYNCED]
        return [b - a for a, b in pairwise(stamps)]

    twin, exact = intervals(BoardSimulator(), 99, 60), intervals(Arduino(built("uno")), 99, 2)
    assert exact and exact == pytest.approx(twin[: len(exact)], abs=0.0002)
    # The longer run lets the emulator idle, which makes each rise up to 0.8 ms late as well.
    longer = intervals(Arduino(built("uno"), idling=True), 99, 8)
    assert len(longer) > 4
    assert longer == pytest.approx(twin[: len(longer)], abs=0.0002 + 0.0008)
    assert 0.5 <= min(twin) < 0.6 < 1.4 < max(twin) < 1.55
    assert sum(twin) / len(twin) == pytest.approx(1, abs=0.1)
    assert intervals(BoardSimulator(), 100, 5)[:2] != pytest.approx(twin[:2], abs=0.001)
