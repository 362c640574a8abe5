"""The board's driver against its simulator, over a real serial port."""

from contextlib import ExitStack, closing

import pytest

from hardware.board import driver, wire
from hardware.board.limits import Train
from hardware.board.pins import LIGHT
from hardware.board.simulator import BoardSimulator
from hardware.board.wire import Frame
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.reward.dosing import dosing
from hardware.reward.newera_simulator import SyringePumpSimulator
from hardware.signals import Delivery, Link, Onset, PulseEnd, Reading
from hardware.wired import WiredDevices
from hardware.wiring import Wiring
from tests.helpers.listening import until
from tests.helpers.reward_bench import Signals, running

pytestmark = pytest.mark.realtime
LEVER = {"pin": "A3", "max_latency_ms": 1000}
LASER = {"laser": {"pin": "A4", "max_on_s": 0.5}}


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(board=None, ports=None, **sections):
            wiring = Wiring(**{"reward": {}} | sections)
            bench = stack.enter_context(running(board or BoardSimulator()))
            doses = {name: dosing(line, None) for name, line in wiring.lines.items()}
            devices = WiredDevices(
                wiring, doses, {wiring.board_name: bench.port.url} | (ports or {})
            )
            stack.enter_context(closing(devices)).start(signals := Signals())
            return bench, devices, signals

        yield connect


def onsets(signals, kind):
    return [each for each in signals.of(Onset) if each.kind == kind]


def near(devices, times_s):
    return pytest.approx(times_s, abs=devices.board.clock.error_s + 0.002)


def test_lines_flow_at_once_each_on_its_own_device_or_pin(connect):
    with running(SyringePumpSimulator()) as pump:
        bench, devices, signals = connect(
            ports={"reward": pump.port.url},
            reward={"simulates": "newera"},
            rewards={"apple": {}, "slow": {"simulates": "peristaltic", "pin": 24}},
        )
        for reward, (ml, line) in enumerate([(0.5, "slow"), (0.02, None), (0.05, "apple")]):
            devices.lines[line].deliver(reward, ml)
        assert set(signals.brief(2)) == {(1, "confirmed"), (2, "confirmed")}
        devices.close()
    assert signals.of(Delivery)[2][:2] == (0, "unknown")
    flows = [(flow.pin, round(flow.ml, 4)) for flow in bench.flows + pump.flows]
    assert flows == [("D24", 0.5), ("D11", 0.05), (None, 0.02)]
    assert [each.number for each in onsets(signals, "reward")] == [0, 2]
    opened_s = [each.time_s for each in onsets(signals, "reward")]
    assert opened_s == near(devices, [flow.time_s for flow in bench.flows])


def test_pulses_codes_and_sync_are_stamped_when_the_board_made_them(connect):
    bench, devices, signals = connect(outputs=LASER)
    asked_s = now()
    devices.board.pulse(5, "laser", Train(0.01, delay_s=0.4))
    devices.board.pulse(6, "laser", Train(0.02))
    devices.board.code(200)
    until(lambda: len(onsets(signals, "pulse")) == 2 and onsets(signals, "sync"))
    ends(signals, 2)
    devices.close()
    for kind, numbers in {"pulse": [6, 5], "code": [200], "sync": [1]}.items():
        told = onsets(signals, kind)[: len(numbers)]
        made_s = [act.time_s for act in bench.device.acts if act.kind == kind][: len(numbers)]
        assert [each.number for each in told] == numbers
        assert [each.time_s for each in told] == near(devices, made_s)
    assert onsets(signals, "pulse")[1].time_s > asked_s + 0.39


def pulses(bench):
    return [act for act in bench.device.acts if act.kind == "pulse"]


def ends(signals, count):
    until(lambda: len(signals.of(PulseEnd)) >= count)
    return {each.pulse: each for each in signals.of(PulseEnd)}


def test_each_train_gets_one_end_and_a_refusal_is_no_lost_link(connect):
    bench, devices, signals = connect(outputs=LASER)
    with bench.lock:
        devices.board.pulse(1, "laser", Train(0.51))
        devices.board.pulse(2, "laser", Train(0.005, count=20, hz=40))
        devices.board.pulse(3, "laser", Train(0.01))  # as if the one before had been sent late
    ended, made = ends(signals, 3), pulses(bench)
    assert [ended[number][2:5] for number in (1, 2, 3)] == [
        ("refused", 0, 0),
        ("done", 20, 0.1),
        ("done", 1, 0.01),
    ]
    assert "max_on_s" in ended[1].detail
    assert [act.duration_s for act in made] == [0.005] * 20 + [0.01]
    assert [ended[2].time_s] == near(devices, [made[19].time_s + 0.005])
    assert not signals.of(Link)


def test_a_cancel_ends_one_outputs_trains_and_says_what_really_fired(connect):
    bench, devices, signals = connect(outputs=LASER | {"puff": {"pin": "D34", "max_on_s": 1}})
    devices.lines[None].deliver(1, 0.3)
    devices.board.pulse(1, "laser", Train(0.008, count=50, hz=100))
    devices.board.pulse(2, "laser", Train(0.1, delay_s=0.6))
    devices.board.pulse(3, "puff", Train(0.7))
    until(lambda: len(pulses(bench)) > 2)
    devices.board.cancel_pulses("laser")
    ended = ends(signals, 3)
    made = [act.duration_s for act in pulses(bench) if act.what == "A4"]
    assert ended[1][2:5] == ("cut", len(made), pytest.approx(sum(made), abs=2e-6))
    assert [ended[number][2:5] for number in (2, 3)] == [("cut", 0, 0), ("done", 1, 0.7)]
    assert signals.brief(1) == [(1, "confirmed")]


@pytest.mark.parametrize("how", ["closes", "hears garbage"])
def test_trains_end_at_once_when_the_driver(connect, how):
    bench, devices, signals = connect(outputs=LASER)
    devices.board.pulse(1, "laser", Train(0.5))
    until(lambda: onsets(signals, "pulse"))
    if how == "closes":
        devices.close()
    else:
        with bench.lock:
            bench.port.write(b"??")
    until(lambda: pulses(bench))
    kinds = [frame.kind for frame in wire.FrameParser().feed(bench.heard)]
    after = [kind for kind in kinds[kinds.index(wire.PULSE) + 1 :] if kind in b"XSH"]
    assert after[0] == wire.CANCEL
    assert pulses(bench)[0].duration_s < 0.5


def test_analogue_pins_give_volts_at_300_hz(connect):
    board = BoardSimulator()
    board.set_volts("A8", 1.25)
    board.set_volts("A11", 4.0)
    _, _, signals = connect(board, inputs={"x": LEVER | {"pin": "A8"}, "y": LEVER | {"pin": "a11"}})
    until(lambda: len(signals.of(Reading)) > 200)
    for name, volts in {"x": 1.25, "y": 4.0}.items():
        _, times_s, values = zip(*[r for r in signals.of(Reading) if r.name == name], strict=True)
        assert values == pytest.approx([volts] * len(values), abs=0.005)
        assert (len(times_s) - 1) / (times_s[-1] - times_s[0]) == pytest.approx(300, rel=0.05)


def test_inputs_give_their_state_at_the_start_and_after_a_lost_link(connect):
    board = BoardSimulator()
    board.set_pin(LIGHT, False)
    bench, devices, signals = connect(
        board, inputs={"lever": LEVER, "lick": LEVER | {"pin": "D30", "down": "high"}}
    )
    until(lambda: onsets(signals, "light"))
    with bench.lock:
        board.set_pin("A3", False, pressed_s := now())
        board.set_pin(LIGHT, True, pressed_s)
    until(lambda: len(onsets(signals, "light")) == 2)
    stamps_s = [signals.of(Reading)[2].time_s, onsets(signals, "light")[1].time_s]
    assert stamps_s == near(devices, [pressed_s] * 2)
    with bench.lock:
        bench.port.unplug()
        board.set_pin("A3", True, now())
    signals.brief(1)
    with bench.lock:
        bench.port.plug()
    until(lambda: len(signals.of(Reading)) == 5)
    states = [(each.name, each.value) for each in signals.of(Reading)]
    assert states == [("lever", 0), ("lick", 1), ("lever", 1), ("lever", 0), ("lick", 1)]


def test_a_burst_of_codes_puts_at_most_one_frame_ahead_of_a_reward(connect):
    bench, devices, signals = connect()
    with bench.lock:
        before = len(bench.heard)
        for code in range(1, 21):
            devices.board.code(code)
        devices.lines[None].deliver(1, 0.02)
    until(lambda: len(onsets(signals, "code")) == 20)
    assert wire.PULSE in [frame.kind for frame in wire.FrameParser().feed(bench.heard[before:])[:2]]
    assert [act.what for act in bench.device.acts if act.kind == "code"] == list(range(1, 21))


def test_an_uno_is_refused_for_a_pin_that_it_lacks(connect):
    with pytest.raises(DeviceError, match=r"\[inputs.lick\] is on D30.*an Uno"):
        connect(BoardSimulator(mega=False), inputs={"lick": {"pin": "D30"}})


class Firmware2(BoardSimulator):
    def step(self, now_s, received):
        hellos = [frame for frame in wire.FrameParser().feed(received) if frame.kind == wire.HELLO]
        return b"".join(Frame(wire.WELCOME, frame.id, 2).encode() for frame in hellos)


def test_a_board_with_firmware_2_is_told_how_to_reflash(connect):
    with pytest.raises(DeviceError, match=r"firmware 2.*needs firmware 3.*reward_board\.ino"):
        connect(Firmware2())


class Bootloader(BoardSimulator):
    """A Mega's, which swallows bytes and stays until they have stopped for a while."""

    leaves_s = None

    def step(self, now_s, received):
        if self.leaves_s is None or (received and now_s < self.leaves_s):
            self.leaves_s = now_s + 0.4
        return super().step(now_s, received) if now_s >= self.leaves_s else b""


def test_a_bootloader_is_left_in_peace_until_it_has_started_the_firmware(connect, monkeypatch):
    monkeypatch.setattr(driver, "_HELLOS_S", (0.0,))
    assert "Mega 2560" in connect(Bootloader())[1].board.identity
