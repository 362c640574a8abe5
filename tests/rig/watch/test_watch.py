"""What `watch` shows, sends and refuses, on stored sessions and under a clock that we move."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from werkzeug.test import Client

from rig import events as ev
from rig.console.alarms import Alarms
from rig.engine.inputs import Operator
from rig.session import heartbeat, journal
from rig.subjects import registry
from rig.subjects.blinding import hide_fits
from rig.watch import alerts, sessions
from rig.watch.server import LiveView, make_app
from tests.helpers.colony import days_ago
from tests.helpers.commands import attempt
from tests.helpers.folders import costa
from tests.helpers.support import ROOT, lacking
from tests.helpers.watching import SECRET, alert_service

NOTE = "<img src=x onerror=alert(1)>"


class Booth:
    """A session that has not ended, whose journal, heartbeat and clock the test drives."""

    def __init__(self, data, monkeypatch):
        self.folder = costa(data, models=["FeedbackRL"], script=[(1, Operator("note", value=NOTE))])
        self.file = self.folder / journal.NAME
        self.file.write_bytes(b"".join(self.file.read_bytes().splitlines(True)[:-1]))
        for derived in (self.folder / "summary.json", *data.rglob("sessions.jsonl")):
            derived.unlink()
        heartbeat.Heartbeat(self.folder)
        self.now = 0.0
        clock = SimpleNamespace(time=time.time, monotonic=lambda: self.now)
        monkeypatch.setattr(sessions, "time", clock)
        self.watcher = sessions.SessionWatcher(data)
        assert self.watcher.poll() == []

    def after(self, seconds, *events, beating=True):
        with self.file.open("ab") as file:
            file.writelines(journal.encode(each) + b"\n" for each in events)
        self.now += seconds
        if beating:  # by a clock that is an hour slow
            os.utime(self.folder.parent / heartbeat.NAME, (0, time.time() - 3600 + self.now))
        return self.watcher.poll()

    @property
    def tile(self):
        (tile,) = self.watcher.tiles()
        return tile


@pytest.fixture
def booth(tmp_path, monkeypatch):
    return Booth(tmp_path / "damaged", monkeypatch)


def test_a_quiet_session_is_alive_and_a_silent_one_is_told_of_once(booth):
    assert booth.after(600, ev.Command(50, "pause")) == [] and booth.tile.status == "Paused"
    assert booth.after(4, beating=False) == []
    (message,) = booth.after(2, beating=False)
    assert sessions.DEAD in message and "3 trials" in message
    assert booth.after(600, beating=False) == [] and booth.tile.status == sessions.DEAD
    again = ev.Resumed(700, gap_s=1, run=2, rules=1, pointer="gaze", gaze_hz=60, refresh_hz=60)
    assert booth.after(1, again, beating=False) == [] and booth.tile.status == "Running"


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (ev.SessionEnd(50, "finished"), "Ended: finished"),
        (ev.SessionEnd(50, "task_error", "line 3", resumable=True), "Stopped: line 3"),
        (ev.Alarm(50, "paused", "three faults"), "paused itself: three faults"),
    ],
)
def test_an_end_a_stop_or_a_pause_is_one_message(booth, event, said):
    (message,) = booth.after(1, event)
    assert said in message and booth.after(100) == []
    assert sessions.SessionWatcher(booth.watcher.data).poll() == []  # nor after a restart


def test_an_alarm_is_sent_only_if_it_stands_for_a_minute(booth):
    assert booth.after(1, ev.Alarm(50, "device", "unplugged", "gaze")) == booth.after(50) == []
    assert booth.after(1, ev.DeviceBack(99, "gaze")) == booth.after(100) == []
    booth.after(1, low := ev.Alarm(200, "reservoir", "nearly empty"))
    console = Alarms(booth.folder)
    for _ in range(2):
        console.take(low)
    console.acknowledge()
    assert booth.after(100) == [] and booth.tile.alarms == []
    assert booth.after(1, ev.Alarm(400, "idle", "no trial")) == booth.after(59) == []
    (message,) = booth.after(1)
    assert "no trial" in message and booth.after(600) == []


def test_pages_keep_text_as_text_hide_fits_serve_no_file_and_write_nothing(booth):
    data = booth.watcher.data
    client = Client(make_app(data, LiveView(booth.watcher.tiles()), ""))
    before = {each: each.stat().st_mtime_ns for each in data.rglob("*")}
    home = client.get("/").text
    assert "&lt;img src=x" in home and NOTE not in home and "of 3" in home
    assert 'href="simulated/m"' in client.get("/colony").text
    assert "FeedbackRL" in client.get("/simulated/m").text
    assert {each: each.stat().st_mtime_ns for each in data.rglob("*")} == before
    hide_fits(booth.folder, True)
    assert "FeedbackRL" not in client.get("/simulated/m").text + home
    for path in ("/simulated/m/records.jsonl", "/simulated/..", "/static/page.html", "/animals/m"):
        assert client.get(path).status_code == 404
    assert client.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 400


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # which Apprise imports
def test_a_failed_message_is_shown_and_sent_again_only_where_it_failed(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(alerts, "RETRY_S", 0)
    with alert_service() as good, alert_service() as bad:
        (file := tmp_path / "alerts.txt").write_text(f"\ufeff{good.url}\r\n# a note\r\n{bad.url}")
        outbox = alerts.Alerts(file)
        bad.status = 500
        outbox.add("M1 has stopped")
        outbox.send_due()
        (shown,) = outbox.failures()
        assert "1 of 2" in shown and "M1 has stopped" in shown
        bad.status = 200
        outbox.send_due()
        outbox.send_due()
    assert len(good.took) == 1 and bad.took == good.took and outbox.failures() == []
    file.write_text(f"nonsense://{SECRET}")
    error = attempt("watch", tmp_path, "--alerts", file).error
    assert "no address" in error and SECRET not in error + shown + caplog.text


def test_owed_fluid_is_told_of_late_in_the_day_and_once(tmp_path, monkeypatch):
    monkeypatch.setattr(alerts, "OWED_EVERY_S", 0)
    owed = alerts.OwedFluid(tmp_path, 17)
    with days_ago(0, hour=9):
        for name, ml in (("M1", 100), ("M2", 160)):
            subject = registry.add(tmp_path, name, minimum_ml_per_kg=20.0)
            subject.record("weigh", weight_kg=8.0)
            subject.record("give", ml=ml)
        assert owed.poll() == []
    with days_ago(0, hour=17):
        assert owed.poll() == ["M1 is still owed 60.00 mL today."]
        assert owed.poll() == []


def test_the_token_is_compared_in_constant_time(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr("hmac.compare_digest", lambda *pair: compared.append(pair))
    assert Client(make_app(tmp_path, LiveView(), "token")).get("/token/").status_code == 403
    assert compared == [(b"token", b"token")]


SHARED = """
import socket, sys
from http.client import HTTPConnection
from urllib.parse import urlsplit
from tests.helpers.watching import watching

assert [name for _, name in socket.if_nameindex()] == ["lo"]
with watching(sys.argv[1], "--share") as (_, address):
    url = urlsplit(address)
    for prefix in (url.path, "/", url.path[:-2] + "/", "/%C3%A9/"):
        for page in ("", "tiles", "simulated/nobody"):
            connection = HTTPConnection("127.0.0.1", url.port)
            connection.request("GET", prefix + page, headers={"Host": url.netloc})
            print(connection.getresponse().status)
"""


@pytest.mark.linux
def test_with_share_nothing_is_served_without_the_token(tmp_path):
    """It listens on every interface, so it runs where loopback is the only one."""
    alone = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c"]
    if subprocess.run([*alone, "ip link set lo up"]).returncode:
        lacking("a network namespace, and the system package iproute2")
    command = [*alone, 'ip link set lo up && exec "$@"', "sh", sys.executable, "-c", SHARED]
    done = subprocess.run([*command, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["200", "200", "404", *["403"] * 9], done.stderr
