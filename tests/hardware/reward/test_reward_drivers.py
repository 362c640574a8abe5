"""Each real driver against its simulator, over a real serial port."""

import threading
from contextlib import ExitStack, closing

import pytest

from hardware.board import driver
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.ports import open_port
from hardware.reward import newera, open_reward
from hardware.reward.config import RewardConfig
from hardware.reward.dosing import SIMULATED_CURVES, dosing, fit_valve
from hardware.reward.newera_wire import packet
from hardware.signals import Delivery, Link
from tests.helpers.listening import until
from tests.helpers.reward_bench import Signals, flowing, reward_simulator, running

pytestmark = pytest.mark.realtime
every_kind = pytest.mark.parametrize("kind", ["solenoid", "peristaltic", "newera"])
both_protocols = pytest.mark.parametrize("kind", ["solenoid", "newera"])
DOWN, UP = ("reward", False), ("reward", True)
SMALL_ML, LARGE_ML = 0.02, 0.5


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(kind, bench=None, calibrated=True, **settings):
            config = RewardConfig(simulates=kind, **settings)
            bench = bench or stack.enter_context(running(reward_simulator(config)))
            doses = dosing(config, None) if calibrated else None
            line = stack.enter_context(closing(open_reward(config, doses, bench.port.url)))
            line.device.start(signals := Signals())
            return bench, line, signals

        yield connect


@every_kind
def test_rewards_flow_in_turn_and_are_confirmed_once_they_have_ended(connect, kind):
    bench, line, signals = connect(kind)
    for reward, ml in [(7, 0.02), (7, 0.02), (8, 0.025)]:
        line.deliver(reward, ml)
    assert signals.brief(2) == [(7, "confirmed"), (8, "confirmed")]
    assert not flowing(bench.device, now())
    first, second = bench.flows
    assert (first[2], second[2]) == pytest.approx((0.02, 0.025), rel=1e-3)
    assert second[0] > first[0] + first[1] + 0.03


@both_protocols
def test_a_new_session_may_use_the_same_ids(connect, kind):
    bench = None
    for _ in range(2):
        bench, line, signals = connect(kind, bench)
        line.deliver(1, SMALL_ML)
        assert signals.brief(1) == [(1, "confirmed")]
        line.close()
    assert len(bench.flows) == 2


@both_protocols
def test_an_impossible_reward_is_refused_from_the_reader_thread(connect, kind):
    bench, line, _ = connect(kind)
    heard = []
    line.device.start(lambda signal: heard.append((signal, threading.current_thread().name)))
    for reward, ml in enumerate([0, 1e-5, -1, 85, float("nan"), float("inf")]):
        line.deliver(reward, ml)
    until(lambda: sum(isinstance(signal, Delivery) for signal, _ in heard) == 6)
    verdicts = {(signal.status, name) for signal, name in heard if isinstance(signal, Delivery)}
    assert verdicts == {("refused", "reward")}
    assert not bench.flows


@both_protocols
@pytest.mark.parametrize("fault", ["reset", "garbage", "unplug", "lost_ack"])
def test_a_fault_in_mid_reward_is_unknown_and_never_paid_again(connect, kind, fault):
    bench, line, signals = connect(kind)
    with bench.lock:
        if fault == "lost_ack":
            bench.device.loses_next_ack = True
        line.deliver(1, SMALL_ML if fault == "lost_ack" else LARGE_ML)
        line.deliver(2, SMALL_ML)
    until(lambda: bench.flows)
    with bench.lock:
        if fault == "reset":
            bench.device.reset()
        elif fault == "garbage":
            bench.port.write(bytes(range(256)))
        elif fault == "unplug":
            bench.port.unplug()
    signals.brief(3)
    with bench.lock:
        bench.port.plug()
    assert signals.brief(4) == [
        (1, "unknown"),
        (2, "refused"),
        DOWN,
        UP,
    ]
    line.deliver(3, SMALL_ML)
    assert signals.brief(5)[4:] == [(3, "confirmed")]
    assert len(bench.flows) == 2
    assert bench.flows[1][2] == pytest.approx(SMALL_ML, rel=1e-3)


def test_a_reward_while_unplugged_is_refused_and_not_saved_for_later(connect):
    bench, line, signals = connect("solenoid")
    with bench.lock:
        bench.port.unplug()
    signals.brief(1)
    line.deliver(1, SMALL_ML)
    signals.brief(2)
    with bench.lock:
        bench.port.plug()
    assert signals.brief(3) == [DOWN, (1, "refused"), UP]
    assert not bench.flows


def test_a_board_that_hangs_while_idle_is_noticed(connect):
    bench, _, signals = connect("solenoid")
    with bench.lock:
        assert signals.brief(1) == [DOWN]
    assert signals.brief(2) == [DOWN, UP]


@pytest.mark.parametrize("kind", ["peristaltic", "newera"])
def test_closing_stops_the_flow_and_settles_the_reward(connect, kind):
    bench, line, signals = connect(kind)
    line.deliver(1, LARGE_ML)
    until(lambda: bench.flows)
    line.close()
    assert signals.brief(1) == [(1, "unknown")]
    until(lambda: not flowing(bench.device, now()))
    if kind == "newera":
        assert bench.device.total_ml < 0.1
    else:
        [open_s] = [act.duration_s for act in bench.device.acts if act.kind == "valve"]
        assert SIMULATED_CURVES[kind].ml(1000 * open_s) < 0.1


def test_a_handshake_that_outlasts_closing_does_not_keep_the_port(connect, monkeypatch):
    bench, line, signals = connect("solenoid")
    begun, closed, reader = threading.Event(), threading.Event(), line.device._reader
    monkeypatch.setattr(line.device, "_handshake", lambda port: (begun.set(), closed.wait(10)))
    monkeypatch.setattr(reader, "join", lambda limit_s: None)  # as if that limit had passed
    with bench.lock:
        bench.device.reset()
    assert begun.wait(10)
    line.close()
    closed.set()
    until(lambda: not reader.is_alive())
    open_port(bench.port.url, 9600).close()
    assert signals.brief(1) == [DOWN]


def test_the_controller_may_call_back_from_a_signal(connect):
    _, line, signals = connect("solenoid")
    line.deliver(1, SMALL_ML)
    line.device.start(lambda signal: (signals(signal), line.deliver(2, SMALL_ML)))
    assert signals.brief(2) == [(1, "confirmed"), (2, "confirmed")]


def test_an_uncalibrated_valve_pays_nothing_but_can_be_calibrated(connect):
    bench, line, signals = connect("solenoid", calibrated=False)
    line.deliver(1, 0.085)
    assert signals.brief(1) == [(1, "refused")]
    for ms in (20, 50, 100):
        line.pulse(ms)
    curve = fit_valve([20, 50, 100], [1, 1, 1], [flow[2] for flow in bench.flows])
    assert curve.ml(85) == pytest.approx(0.085)
    for too_long in (lambda: line.pulse(5000), lambda: line.flush(31)):
        with pytest.raises(DeviceError, match="not"):
            too_long()
    line.flush(1.02)
    assert [flow[1] for flow in bench.flows[3:]] == [0.51, 0.51]


@pytest.mark.parametrize(
    ("kind", "other", "message"),
    [("solenoid", "newera", "No reward board"), ("newera", "solenoid", "No New Era pump")],
)
def test_the_wrong_device_is_reported_and_gives_nothing(connect, monkeypatch, kind, other, message):
    monkeypatch.setattr(driver, "_BOOT_S", 0.1)
    monkeypatch.setattr(newera, "REPLY_TIMEOUT_S", 0.1)
    with running(reward_simulator(RewardConfig(simulates=other))) as bench:
        with pytest.raises(DeviceError, match=message):
            connect(kind, bench)
        assert not bench.flows


def test_the_usual_syringe_reward_is_a_single_run_command(connect):
    bench, line, signals = connect("newera", address=3, rate_ml_per_minute=20)
    for reward in (1, 2):
        line.deliver(reward, SMALL_ML)
        signals.brief(reward)
    assert bench.heard.count(b"VOL20.00") == 1
    assert bench.heard.count(packet("3RUN")) == 2
    assert "NE1000" in line.device.identity


def test_a_stalled_syringe_is_named_and_its_remainder_is_not_given_later(connect):
    bench, line, signals = connect("newera")
    line.deliver(1, LARGE_ML)
    until(lambda: bench.flows)
    with bench.lock:
        bench.device.raise_alarm("S", "P")
    assert signals.brief(3) == [(1, "unknown"), DOWN, UP]
    assert "refill the syringe" in signals.of(Link)[0].detail
    line.deliver(2, SMALL_ML)
    assert signals.brief(4)[3] == (2, "confirmed")
    assert bench.flows[1][2] == pytest.approx(SMALL_ML)


def test_a_syringe_stopped_at_its_keys_is_not_confirmed(connect):
    bench, line, signals = connect("newera")
    line.deliver(1, LARGE_ML)
    until(lambda: bench.flows)
    with bench.lock:
        bench.device.step(now(), 2 * packet("STP"))
    assert signals.brief(1)[0] == (1, "unknown")
    assert "of 500.0 microlitres" in signals[0].detail


def test_a_rate_too_fast_for_the_syringe_names_both_settings(connect):
    with pytest.raises(DeviceError, match="syringe_diameter_mm and rate_ml_per_minute"):
        connect("newera", syringe_diameter_mm=4.7)
