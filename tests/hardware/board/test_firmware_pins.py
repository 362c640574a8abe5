"""What the real firmware does on its pins, in simavr, on both boards."""

import random
from contextlib import closing

import pytest

from hardware.board import driver, wire
from hardware.board.limits import LIMITS, Train
from hardware.board.pins import LIGHT, TIMED, UNO_PINS, WATCHED, use_of
from hardware.board.wire import Frame, Refusal
from hardware.clock import now
from hardware.reward.dosing import dosing
from hardware.signals import Delivery, Link, Onset, Reading
from hardware.wired import WiredDevices
from hardware.wiring import Wiring
from tests.helpers.arduino import STROBE, Arduino
from tests.helpers.board_host import Host, nth, pulse
from tests.helpers.listening import until
from tests.helpers.reward_bench import Signals, running

FRAME_S = wire.FRAME_BYTES * 11 / 117_647  # simavr gives each byte eleven bits


@pytest.fixture(params=["uno", "mega"])
def model(request):
    return request.param


@pytest.fixture
def host(built, model):
    host = Host(Arduino(built(model)))
    host.say()
    assert bool(host.greet() & wire.IS_MEGA) == (model == "mega")
    return host


def test_each_line_and_output_pulses_on_its_own_pin_when_its_stamp_says(host, model):
    board, expected = host.board, {}
    for count, pin in enumerate(TIMED, 1):
        heard = host.say(pulse(count, 3 + count, pin), ms=20)
        if model == "uno" and pin not in UNO_PINS:
            assert heard == [(wire.REFUSED, nth(count), Refusal.NO_PIN)]
            continue
        expected[pin] = pytest.approx([3 + count], abs=0.1)
        assert {p: board.pulses_ms(p) for p, edges in board.edges.items() if edges} == expected
        assert host.opened[nth(count)] == pytest.approx(
            host.stamp_s(board.edges[pin][0]), abs=0.00005
        )


def test_each_input_is_read_from_its_own_pin(host):
    host.say(Frame(wire.WATCH, 0, 31), ms=10)
    for number, pin in enumerate(WATCHED):
        if pin in host.board.pins:
            host.wiggle(pin, False, [0])
            assert [frame[:2] for frame in host.say()] == [(wire.EDGE, 2 * number)]


def test_a_burst_of_codes_and_edges_delays_a_reward_by_at_most_one_frame(host):
    board, draw = host.board, random.Random(3)
    inputs = [pin for pin in WATCHED if pin in board.pins]
    host.say(Frame(wire.WATCH, 0, 31), ms=10)
    asked_s = host.now_s
    host.say(pulse(1, 2), ms=10)
    quiet_s, delays_s, edges = board.edges["D11"][0] - asked_s, [], 0
    for count in range(2, 42):
        # The driver keeps one code on the wire, so at worst the reward follows one at once.
        asked_s = host.now_s
        heard = host.say(Frame(wire.CODE, 0, count), pulse(count, 2), ms=0)
        for high in (False, True):
            for pin in inputs:
                host.wiggle(pin, high, [draw.uniform(0, 0.3)])
            heard += host.say(ms=6)
        delays_s.append(board.edges["D11"][-2] - asked_s - quiet_s)
        edges += sum(frame.kind == wire.EDGE for frame in heard)
    assert edges > 30 * len(inputs)
    assert max(delays_s) < FRAME_S + 0.00007  # and one turn of the firmware's loop
    assert board.pulses_ms("D11") == pytest.approx([2] * 41, abs=0.15)
    assert board.codes() == list(range(2, 42))


def test_no_run_of_well_formed_frames_passes_a_pins_cap_or_hangs_the_board(host):
    draw, count = random.Random(5), 0
    for _ in range(120):
        frames = []
        for _ in range(draw.randint(1, 9)):
            kind = bytes([draw.choice(b"VVVVVWNXKKCIYPZ")])
            count += kind == b"V"
            length = draw.choice([1, 900_000, 1_000_001, 9_000_000, draw.getrandbits(28)])
            number = draw.randrange(14) if kind in b"KNX" else nth(count + (kind == b"W"))
            frames.append(Frame(kind, number, draw.randrange(14) << 28 | length))
        assert all(frame.kind != wire.BOOTED for frame in host.say(*frames, ms=13))
    host.say(Frame(wire.STOP), ms=60)
    pulsed = {pin: host.board.pulses_ms(pin) for pin in TIMED if host.board.edges[pin]}
    assert {"D11", "A5", "D12", "A4"} <= set(pulsed)
    for pin, lengths_ms in pulsed.items():
        assert max(lengths_ms) <= 1000 * LIMITS[use_of(pin)].max_pulse_s + 0.2
    assert not host.board.edges["D13"]


@pytest.mark.realtime
def test_the_real_driver_moves_the_right_pins_of_the_real_firmware(built, model, monkeypatch):
    for name in ("REPLY_TIMEOUT_S", "_WATCHING_TIMEOUT_S"):  # simavr is slower than a board
        monkeypatch.setattr(driver, name, 30)
    wiring = Wiring(
        reward={},
        rewards={"pump": {"simulates": "peristaltic"}},
        inputs={"lever": {"pin": "A3", "max_latency_ms": 1000}},
        outputs={"laser": {"pin": "A4", "max_on_s": 0.5}},
    )
    doses = {name: dosing(line, None) for name, line in wiring.lines.items()}
    board, signals = Arduino(built(model), now(), rate=0.2), Signals()
    board.set_pin(LIGHT, False)
    with (
        running(board) as bench,
        closing(WiredDevices(wiring, doses, {wiring.board_name: bench.port.url})) as devices,
    ):
        devices.start(signals)
        devices.lines[None].deliver(1, 0.085)
        for code in (1, 0x80, 0x5A, 0x5A):
            devices.board.code(code)
        devices.lines[None].deliver(1, 0.085)
        devices.lines["pump"].deliver(2, 0.02)
        devices.board.pulse(7, "laser", Train(0.02))
        until(lambda: len(signals.of(Delivery)) == 2)
        with bench.lock:
            board.set_pin("A3", False)
        until(lambda: len(signals.of(Reading)) == 2)
        with bench.lock:
            board.reset()
        until(lambda: len(signals.of(Reading)) == 3)
    assert [each[:2] for each in signals.of(Link)] == [("reward", False), ("reward", True)]
    assert {each[:2] for each in signals.of(Delivery)} == {(1, "confirmed"), (2, "confirmed")}
    assert [each.value for each in signals.of(Reading)] == [0, 1, 1]
    onsets = {each[:2] for each in signals.of(Onset)}
    assert {("reward", 1), ("reward", 2), ("pulse", 7), ("light", 0)} < onsets
    for pin, lengths_ms in {"D11": [85], "D12": [219.2], "A4": [20], STROBE: [1] * 4}.items():
        assert board.pulses_ms(pin) == pytest.approx(lengths_ms, abs=0.15)
    assert board.codes() == [1, 0x80, 0x5A, 0x5A]
