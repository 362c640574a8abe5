"""Opening serial ports, and the simulated cable of either kind."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from serial.tools.list_ports_common import ListPortInfo

from hardware import ports
from hardware.errors import DeviceError
from hardware.ports import PORT_ERRORS, open_port, read_available
from hardware.simulated_port import SimulatedPort, SocketPort
from tests.helpers.listening import until

# pyserial leaves a socket to the garbage collector if its peer has already gone.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
EVERY_BYTE = bytes(range(256))


@pytest.fixture(params=list(dict.fromkeys([SimulatedPort, SocketPort])))
def cable(request):
    with closing(request.param()) as cable:
        yield cable


def collect(read, count):
    data = bytearray()
    until(lambda: data.extend(read()) or len(data) >= count)
    return data


def test_every_byte_crosses_unchanged_before_and_after_replugging(cable):
    for _ in range(2):
        with open_port(cable.url, 9600) as port:
            assert cable.read() == b""
            port.write(EVERY_BYTE)
            assert collect(cable.read, 256) == EVERY_BYTE
            cable.write(EVERY_BYTE)
            assert collect(lambda: read_available(port), 256) == EVERY_BYTE
            cable.unplug()
            with pytest.raises(PORT_ERRORS):
                until(lambda: read_available(port))
        with pytest.raises(DeviceError, match=r"Plug the device in.*Ports seen"):
            open_port(cable.url, 9600)
        cable.plug()


def test_a_port_cannot_be_opened_twice(cable):
    with open_port(cable.url, 9600), pytest.raises(DeviceError, match="busy"):
        open_port(cable.url, 9600)
    open_port(cable.url, 9600).close()


def test_a_device_that_nobody_reads_never_blocks(cable):
    with open_port(cable.url, 9600) as port:
        cable.read()
        for _ in range(200):
            cable.write(bytes(100_000))
        assert port.read(1) == b"\0"


def test_a_port_is_found_by_usb_serial_number(cable, monkeypatch):
    info = ListPortInfo(cable.url, skip_link_detection=True)
    info.serial_number = "A9X1"
    monkeypatch.setattr(ports, "comports", lambda: [info])
    with open_port("usb:a9x1", 9600) as port:
        assert port.port == cable.url
    with pytest.raises(DeviceError, match=r"'B2'.*\(usb:A9X1\)"):
        open_port("usb:B2", 9600)
    monkeypatch.setattr(ports, "comports", lambda: [info, info])
    with pytest.raises(DeviceError, match="share the serial number"):
        open_port("usb:A9X1", 9600)


def test_what_is_not_a_port_is_a_plain_error(tmp_path):
    (tmp_path / "notes").write_text("kept")
    for name in (tmp_path / "notes", tmp_path / "absent", tmp_path, "nonsense://", ""):
        with pytest.raises(DeviceError, match="correct `port`"):
            open_port(str(name), 9600)
    assert (tmp_path / "notes").read_text() == "kept"


def test_another_process_can_open_it_and_a_kill_leaves_nothing_behind():
    device = "from hardware.simulated_port import *; p = SimulatedPort(); print(p.url); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", device], **pipes) as child:
        url = child.stdout.readline().strip()
        open_port(url, 9600).close()
        child.kill()
    assert not Path(url).is_symlink()
    with pytest.raises(DeviceError, match="Cannot open"):
        open_port(url, 9600)
