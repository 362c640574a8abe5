"""Trains of pulses and analogue pins, on the real firmware in simavr and on its Python twin."""

import random
import re
import subprocess
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from hardware.board import limits, wire
from hardware.board.limits import LIMITS, OutputSchedule, Train
from hardware.board.pins import ANALOGUE, PINS, TIMED
from hardware.board.simulator import BoardSimulator
from hardware.board.trains import SimulatedTrains
from hardware.board.wire import Frame, Refusal
from hardware.signals import PulseEnd
from tests.helpers.arduino import SKETCH, SYNC, Arduino
from tests.helpers.board_host import Host, cancel, nth, pulse, train
from tests.helpers.reward_bench import next_act_s

EVERY_INPUT = Frame(wire.WATCH, 0, 0x31F)
STIMULATION = Train(0.0002, count=60, hz=300)


def greeted(board):
    host = Host(board)
    host.say()
    host.greet()
    return host


@pytest.fixture(params=["uno", "mega"])
def host(request, built):
    return greeted(Arduino(built(request.param)))


@pytest.fixture(params=["mega", "python"])
def mega(request, built):
    return greeted(BoardSimulator() if request.param == "python" else Arduino(built("mega")))


def keep_busy(host, draw, ms):
    """Strobe a code and move every input, every 3 ms."""
    heard = []
    for step in range(ms // 3):
        heard += host.say(Frame(wire.CODE, 0, draw.randrange(256)), ms=0)
        for pin in ("A3", "A0", "D30", "D31", "D32"):
            if pin in host.board.pins:
                host.wiggle(pin, step % 4 < 2, [draw.uniform(0, 0.1)])
        heard += host.say(ms=3)
    return heard


def test_every_edge_is_within_50_microseconds_while_all_else_runs(host):
    board, draw = host.board, random.Random(1)
    pins = [pin for pin in PINS["output"] if pin in board.pins]
    host.say(EVERY_INPUT, Frame(wire.SYNC, 0, 1), ms=400)
    # On a Mega, the edges of the other outputs slide past those of the first two.
    rates_hz, start_s = dict(zip(pins, (300, 300, 300.1, 299.9), strict=False)), host.now_s + 0.02
    for number, pin in enumerate(pins, 1):
        host.say(*train(number, STIMULATION._replace(hz=rates_hz[pin]), start_s, pin), ms=3)
    heard = host.say(pulse(5, 100), pulse(6, 50, "A5"), ms=2) + keep_busy(host, draw, 220)
    for number, pin in enumerate(pins, 1):
        rises_s = start_s + board.boot_s + np.arange(60) / rates_hz[pin]
        errors_us = 1e6 * (np.reshape(board.edges[pin], (60, 2)) - np.c_[rises_s, rises_s + 0.0002])
        assert np.abs(errors_us).max() < 50
        assert (wire.DONE, nth(number), 12_000) in heard
        assert host.opened[nth(number)] == pytest.approx(
            host.stamp_s(board.edges[pin][0]), abs=5e-5
        )
    kinds = [frame.kind for frame in heard]
    assert board.pulses_ms("D11") == pytest.approx([100], abs=0.2)
    assert len(board.codes()) == 73
    assert board.edges[SYNC]
    assert kinds.count(wire.EDGE) > 30
    assert (wire.SAMPLED in kinds) == (len(pins) > 1)


@pytest.mark.parametrize("for_s", [0.0001, 0.0019])
def test_the_shortest_pulses_and_gaps_are_true_at_500_hz(host, for_s):
    host.say(EVERY_INPUT, *train(1, Train(for_s, count=30, hz=500)), ms=5)
    keep_busy(host, random.Random(3), 66)
    steps_s = np.diff(host.board.edges["A4"])
    assert steps_s == pytest.approx(([for_s, 0.002 - for_s] * 30)[:-1], abs=25e-6)


def test_a_cancel_ends_a_train_within_3_ms_and_touches_nothing_else(host):
    board, draw, delays_s = host.board, random.Random(2), []
    host.say(EVERY_INPUT, Frame(wire.SYNC, 0, 1), pulse(1, 900), ms=10)
    for number, shape in zip(range(2, 30, 2), [STIMULATION, Train(0.5)] * 7, strict=True):
        before = len(board.edges["A4"])
        host.say(*train(number, shape), *train(number + 1, shape, host.now_s + 0.6), ms=6)
        keep_busy(host, draw, draw.randint(6, 24))
        ordered_s = host.now_s  # at worst, it follows a code onto the wire
        heard = host.say(Frame(wire.CODE, 0, 1), cancel(), ms=20)
        edges = board.edges["A4"][before:]
        delays_s.append(edges[-1] - ordered_s)
        on_us = 1e6 * (sum(edges[1::2]) - sum(edges[::2]))
        cut = {frame.id: frame.value for frame in heard if frame.kind == wire.CUT}
        assert cut == {nth(number): pytest.approx(on_us, abs=100), nth(number + 1): 0}
        assert -(-cut[nth(number)] // round(1e6 * shape.for_s)) == len(edges) / 2
    host.say(ms=700)
    assert max(delays_s) < 0.003
    assert board.edges["A4"][-1] == edges[-1]
    assert board.pulses_ms("D11") == pytest.approx([900], abs=0.2)
    assert board.pulses_ms(SYNC)[0] == pytest.approx(20, abs=0.2)


@pytest.mark.parametrize("risen", range(1, 9))
def test_the_simulator_counts_a_pulse_that_is_cut_as_it_rises(risen):
    rises = []
    board = BoardSimulator(on_edge=lambda pin, high, time_s: high and rises.append(time_s))
    host = greeted(board)
    host.say(*train(1, Train(0.001, count=20, hz=20), host.now_s + 0.1), ms=10)
    while len(rises) < risen:
        board.step(next_act_s(board), b"")
    heard = wire.FrameParser().feed(board.step(rises[-1], cancel().encode()))
    assert [each.value for each in heard if each.kind == wire.CUT] == [1000 * (risen - 1) + 1]


def test_the_board_itself_refuses_a_train_past_its_limits(mega):
    mega.say(Frame(wire.CAP, TIMED.index("A4"), 21_000))
    bad = [
        Train(0.000099),
        Train(0.001, count=3, hz=99.9),
        Train(0.001, count=3, hz=501),
        Train(0.00195, count=3, hz=500),
        Train(0.001, count=65535, hz=0.1),
    ]
    for number, shape in enumerate(bad, 1):
        assert mega.say(*train(number, shape)) == [(wire.REFUSED, nth(number), Refusal.LENGTH)]
    good = Train(0.001, count=3, hz=100)
    assert mega.say(*train(6, good, pin="D11")) == [(wire.REFUSED, nth(6), Refusal.TIME)]
    assert mega.say(*train(7, good)[1:]) == [(wire.REFUSED, nth(7), Refusal.TIME)]
    assert not mega.opened
    assert mega.say(*train(8, good), ms=30) == [(wire.DONE, nth(8), 3000)]


def test_a_cancel_gives_back_the_budget_that_its_train_did_not_use(mega):
    for number in range(1, 9):
        assert [each.kind for each in mega.say(*train(number, Train(10)), cancel())] == [wire.CUT]


def test_each_analogue_pin_is_sampled_at_300_hz_and_stamped(mega):
    levels = dict(zip(ANALOGUE, (0.0, 5.0, 1.234, 3.3), strict=True))
    for pin, volts in levels.items():
        mega.board.set_volts(pin, volts)
    heard = mega.say(EVERY_INPUT, ms=50)
    mega.board.set_volts("A10", 2.0, moved_s := mega.now_s)
    frames = [frame for frame in heard + mega.say(ms=50) if frame.kind == wire.SAMPLED]
    for pin, volts in levels.items():
        stamps_s, read = np.transpose(
            [(f.value / 1e6, v) for f in frames for each, v in wire.samples(f) if each == pin]
        )
        moved = (stamps_s > mega.stamp_s(moved_s)) & (pin == "A10")
        assert len(read) > 26
        assert read == pytest.approx(np.where(moved, 2.0, volts), abs=0.01)
        assert np.diff(stamps_s) == pytest.approx(1 / 300, abs=0.0003)
    mega.say(Frame(wire.STOP), ms=8)
    assert mega.say(ms=8) == []


def test_the_twin_does_what_the_firmware_does_with_random_trains(built):
    def play(board, seed):
        """Orders and cancels fall on a 10 ms grid, and edges keep clear of it."""
        host, draw, heard, ids = greeted(board), random.Random(seed), [], count(1)
        host.say(Frame(wire.CAP, TIMED.index("D34"), 30_000))
        for _ in range(150):
            pin = draw.choice(["A4", "D34"])
            hz = draw.choice([100, 100, 50, 600])
            shape = Train(draw.choice([0.00005, 0.0001, 0.001, 0.0015]), 0, draw.randint(1, 4), hz)
            start_s = host.now_s + 0.01 * draw.randrange(8) + draw.uniform(0.0052, 0.0055)
            frames = [cancel(pin)] if draw.random() < 0.2 else train(next(ids), shape, start_s, pin)
            heard += host.say(*frames, ms=10)
        heard += host.say(ms=200)
        return {frame.id: frame for frame in heard}, host.opened

    edges = {"A4": [], "D34": []}
    twin = BoardSimulator(on_edge=lambda pin, high, time_s: edges[pin].append(time_s))
    firmware = Arduino(built("mega"))
    (twin_ends, twin_starts), (ends, starts) = play(twin, 3), play(firmware, 3)
    assert ends == twin_ends
    assert {frame.kind for frame in ends.values()} == {wire.DONE, wire.CUT, wire.REFUSED}
    assert starts == pytest.approx(twin_starts, abs=0.0005)
    for pin, times_s in edges.items():
        assert np.array(firmware.edges[pin]) - firmware.boot_s == pytest.approx(times_s, abs=0.0005)


@pytest.mark.parametrize("seed", range(4))
def test_what_a_schedule_accepts_the_board_gives_however_late_or_slow(seed):
    draw, rate = random.Random(seed), (0.99, 1.01)[seed % 2]
    heard, accepted, now_s, sent_s = [], 0, 0.0, 0.0
    board, schedule = SimulatedTrains(heard.append), OutputSchedule({"a": 10, "b": 10})

    def run_to(end_s):
        nonlocal board_s
        while board.next_s <= end_s:
            board.step(board_s := max(board_s, board.next_s))
        board_s = end_s

    board_s, greedy = 0.0, seed < 2
    for number in range(4000):
        now_s += draw.uniform(0, 0.6) if greedy else draw.choice([0, 0, 0.001, 0.05])
        shape = (
            Train(10) if greedy else Train(draw.uniform(0.0001, 0.02), draw.choice([0, 0.01, 1]))
        )
        with suppress(ValueError):
            schedule.add(output := draw.choice("ab"), now_s, shape)
            sent_s = max(sent_s, now_s + draw.choice([0, limits.LATE_S]))
            run_to(rate * sent_s)
            board.order(board_s, number, output, shape)
            accepted += 1
    run_to(1e6)
    assert 100 < accepted < 4000
    assert [each.status for each in heard if isinstance(each, PulseEnd)] == ["done"] * accepted


def test_the_described_limits_are_the_firmwares():
    source = "".join(file.read_text() for file in SKETCH.parent.iterdir())
    found = {name: int(value) for name, value in re.findall(r"\b([A-Z_]+) = (\d+)[,;]", source)}
    seconds = {
        "MIN_PULSE_US": limits.MIN_PULSE_S,
        "MIN_GAP_US": limits.MIN_GAP_S,
        "MIN_PERIOD_US": 1 / limits.MAX_HZ,
        "HAND_OVER_US": limits.HAND_OVER_S,
        "MAX_WAIT_US": limits.MAX_DELAY_S + 1,
        "REFILL_US": limits.REFILL_S / 1000,
        "SAMPLE_US": wire.SAMPLE_S,
        "VALVE_MAX_US": LIMITS["solenoid"].max_pulse_s,
        "VALVE_BUDGET_US": LIMITS["solenoid"].budget_s,
        "OTHER_MAX_US": LIMITS["output"].max_pulse_s,
        "OTHER_BUDGET_US": LIMITS["output"].budget_s,
    }
    assert {name: found[name] / 1e6 for name in seconds} == seconds
    assert LIMITS["peristaltic"] == LIMITS["output"]
    assert (found["TRAIN_SLOTS"], found["VERSION"]) == (limits.TRAIN_SLOTS, wire.VERSION)


def test_an_uno_has_memory_to_spare(built):
    sizes = subprocess.check_output(["avr-size", built("uno")[0] / "sketch.elf"], text=True)
    _, data, bss = map(int, sizes.splitlines()[1].split()[:3])
    assert data + bss < 0.75 * 2048  # above which the Arduino IDE warns


def test_an_uno_r4_gets_the_sketchs_own_message_and_no_missing_header(built):
    built("uno")  # which skips if there is no compiler
    command = ["avr-gcc", "-E", "-nostdinc", "-undef", "-x", "c++", SKETCH]
    errors = re.findall(
        "error: (.*)", subprocess.run(command, capture_output=True, text=True).stderr
    )
    assert len(errors) == 1
    assert "Uno R4" in errors[0]
