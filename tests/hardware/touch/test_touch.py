import random
import threading
import time
from contextlib import ExitStack, closing

import pytest

from hardware.clock import now
from hardware.errors import DeviceError
from hardware.planemap import manual_plane
from hardware.signals import Link, Touch
from hardware.simulated_port import SimulatedPort
from hardware.touch import driver, touch_simulator
from hardware.touch.config import TouchConfig
from hardware.touch.driver import PROTOCOLS, PanelConnection, Touchscreen
from tests.helpers.listening import SCREEN, Heard, until


@pytest.fixture(params=["elo", "microtouch"])
def config(request):
    return TouchConfig(driver="simulated", simulates=request.param)


class Wire:
    """A simulator and the driver's logic, joined in virtual time."""

    def __init__(self, config):
        self.panel, make = touch_simulator(config, SCREEN), PROTOCOLS[config.panel]
        self.ms = self.read_ms = 0
        for command, _ in make.setup:
            self.panel.step(self.ms / 1000, command)
            self.ms += 1000
            self.panel.step(self.ms / 1000, b"")
        self.sent, self.contacts = [], []
        self.conversation = PanelConnection(make(), self.sent.append)

    def run(self, ms, damage=lambda data: data):
        for _ in range(ms):
            self.ms += 1
            data = self.panel.step(self.ms / 1000, self.sent.pop() if self.sent else b"")
            data = data and damage(data)
            if data or self.ms - self.read_ms >= 50:
                self.read_ms = self.ms
                self.contacts += self.conversation.receive(data, self.ms / 1000)

    def tap(self, ms=40):
        self.panel.press(5, 5)
        self.run(ms)
        self.panel.release()
        self.run(400)

    def count(self, kind):
        return sum(contact.kind == kind for contact in self.contacts)


@pytest.fixture
def wire(config):
    made = Wire(config)
    made.run(100)
    return made


def test_every_tap_counts_once_however_short(wire):
    for ms in range(60):
        wire.tap(ms)
    assert [c.kind for c in wire.contacts if c.kind != "move"] == ["down", "up"] * 60


def test_a_press_has_the_time_of_its_first_report(wire):
    pressed_s = wire.ms / 1000
    wire.tap()
    assert wire.contacts[0][:2] == (pytest.approx(pressed_s + 0.001), "down")


def test_a_hand_resting_from_the_start_presses_nothing_until_it_lifts(config):
    wire = Wire(config)
    wire.tap(2000)
    assert wire.count("down") == 0
    wire.tap()
    assert wire.count("down") == 1


def test_damage_during_a_hold_makes_no_second_press(wire):
    rng = random.Random(3)

    def damage(data):
        if rng.random() > 0.03 or len(data) > 10:  # a poll's answer is spared
            return data
        hit, at = bytearray(data), rng.choice([0, rng.randrange(len(data))])
        flipped = bytes([hit[at] ^ rng.choice([0x40, 1 << rng.randrange(8)])])
        hit[at : at + 1] = rng.choice([flipped, flipped, b"", rng.randbytes(2)])
        return bytes(hit)

    wire.panel.press(5, 5)
    wire.run(30_000, damage)
    assert (wire.count("down"), wire.count("up")) == (1, 0)


def test_a_damaged_press_or_release_loses_no_tap(wire):
    wire.tap()
    wire.panel.press(5, 5)
    wire.run(1, lambda data: data[:-1])
    wire.run(60)
    wire.panel.release()
    wire.run(1, lambda data: data[:-1])
    wire.run(700)
    wire.tap()
    assert wire.count("down") == 3


@pytest.mark.parametrize("hand_ms", [-100, 200, None], ids=["resting", "meanwhile", "no hand"])
def test_a_restart_is_noticed_and_presses_nothing(config, hand_ms):
    for phase_ms in range(200, 550, 25):
        wire = Wire(config)
        wire.run(phase_ms)
        if hand_ms == -100:
            wire.panel.press(5, 5)
            wire.run(100)
            wire.contacts.clear()
        wire.panel.reset()
        wire.run(200)
        if hand_ms == 200:
            wire.panel.press(5, 5)
        with pytest.raises(DeviceError, match="power"):
            wire.run(1300)
        assert wire.count("down") == 0


def test_one_damaged_answer_is_forgiven_but_not_sustained_garbage(wire):
    wire.run(300, lambda data: data[1:])
    wire.run(3000)
    wire.panel.press(0, 0)
    with pytest.raises(DeviceError, match="garbage"):
        wire.run(300, lambda data: b"\x00" * len(data))


class Cable(ExitStack):
    """A simulator on a real serial port."""

    def __init__(self, config):
        super().__init__()
        self.port = self.enter_context(closing(SimulatedPort()))
        self.panel, self.lock, self.running = (
            touch_simulator(config, SCREEN),
            threading.Lock(),
            True,
        )
        thread = threading.Thread(target=self.run)
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, self, "running", False)

    def run(self):
        while self.running:
            with self.lock:
                self.port.write(self.panel.step(now(), self.port.read()))
            time.sleep(0.001)

    def tap_until_heard(self, heard, x_deg, y_deg):
        def tap():
            with self.lock:
                self.panel.release()
            time.sleep(0.15)
            with self.lock:
                self.panel.press(x_deg, y_deg)
            time.sleep(0.05)
            return heard.of(Touch, kind="down")[before:]

        before = len(heard.of(Touch, kind="down"))
        return until(tap)[0]


@pytest.mark.realtime
def test_touches_cross_a_serial_port_and_a_replug_under_a_hand_presses_nothing(config):
    with (
        Cable(config) as cable,
        closing(Touchscreen(config, SCREEN, None, cable.port.url)) as touch,
    ):
        touch.start(heard := Heard())
        assert cable.tap_until_heard(heard, -20, 12)[2:4] == pytest.approx((-20, 12), abs=0.02)
        with cable.lock:
            cable.port.unplug()
        heard.wait(Link, up=False)
        heard.clear()
        with cable.lock:
            cable.port.plug()
        heard.wait(Link, up=True)
        heard.wait(Touch, 10)
        assert not heard.of(Touch, kind="down")
        assert cable.tap_until_heard(heard, 3, -4)[2:4] == pytest.approx((3, -4), abs=0.02)


@pytest.mark.realtime
def test_a_calibration_replaces_the_nominal_range():
    config, plane = TouchConfig(driver="simulated"), manual_plane((2000, 2100), (0.1, 0.1))
    with (
        Cable(config) as cable,
        closing(Touchscreen(config, SCREEN, plane, cable.port.url)) as touch,
    ):
        touch.start(heard := Heard())
        assert cable.tap_until_heard(heard, 0, 0)[2:] == pytest.approx((4.8, -5.2, 2048, 2048))


@pytest.mark.realtime
def test_the_wrong_make_is_refused(config, monkeypatch):
    monkeypatch.setattr(driver, "_ANSWER_S", 0.1)
    with Cable(config) as cable:
        other = TouchConfig(driver=(set(PROTOCOLS) - {config.panel}).pop(), port=cable.port.url)
        with pytest.raises(DeviceError, match="touchscreen answers on"):
            Touchscreen(other, SCREEN, None, None)


@pytest.mark.realtime
def test_a_microtouch_at_7n2_is_switched_over_if_the_rig_file_says_so(monkeypatch):
    plain = TouchConfig(driver="simulated", simulates="microtouch")
    old = plain.model_copy(update={"framing": "7N2"})
    with Cable(old) as cable:
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match="framing"):
            patch.setattr(driver, "_ANSWER_S", 0.1)
            Touchscreen(plain, SCREEN, None, cable.port.url)
        Touchscreen(old, SCREEN, None, cable.port.url).close()
        with closing(Touchscreen(old, SCREEN, None, cable.port.url)) as touch:  # now at 8N1
            touch.start(heard := Heard())
            assert cable.tap_until_heard(heard, -20, 12)[2:4] == pytest.approx((-20, 12), abs=0.02)
