"""Both reward protocols, byte by byte, and the syringe pump in virtual time."""

import random

import pytest

from hardware.board import wire
from hardware.reward import newera_wire
from hardware.reward.newera_simulator import SyringePumpSimulator
from hardware.reward.newera_wire import PumpReply, number, packet
from tests.helpers.reward_bench import flowing


def test_the_documented_examples_encode():
    assert wire.Frame(wire.PULSE, 1, 85_000).encode().hex(" ") == "a5 56 00 01 00 01 4c 08 e0 13"
    assert packet("SAF0").hex(" ") == "02 08 53 41 46 30 55 43 03"


@pytest.mark.parametrize("protocol", ["board", "newera"])
def test_parsers_recover_from_any_split_and_take_no_damaged_message(protocol):
    draw = random.Random(4)
    for _ in range(500):
        if protocol == "board":
            parser, message = (
                wire.FrameParser(),
                wire.Frame(wire.DONE, draw.randrange(65536), 0xA5A5),
            )
            good = message.encode()
        else:
            parser, message = (
                newera_wire.ReplyParser(),
                PumpReply(0, "S", str(draw.randrange(9999)), True),
            )
            good = packet(f"00S{message.data}")
        damaged = bytearray(good)
        damaged[draw.randrange(len(good))] ^= draw.randrange(1, 256)
        stream, heard = draw.randbytes(draw.randrange(20)) + damaged + 5 * good, []
        while stream:
            cut = draw.randint(1, 12)
            heard += parser.feed(stream[:cut])
            stream = stream[cut:]
        assert heard == [message] * 5
        assert parser.skipped


def test_the_boards_parser_accounts_for_every_byte_however_a_stream_is_mangled_and_split():
    draw = random.Random(6)
    for _ in range(1500):
        pieces = []
        for _ in range(draw.randrange(8)):
            good = wire.Frame(b"i", draw.choice([0xA5A5, 0xA569]), draw.getrandbits(32)).encode()
            cut = draw.randrange(1, 9)
            pieces.append(draw.choice([good, good[:cut], b"\xa5" * cut, draw.randbytes(cut)]))
        stream = b"".join(pieces) + bytes(wire.FRAME_BYTES)
        parser, heard, at = wire.FrameParser(), [], 0
        while at < len(stream):
            heard += parser.feed(stream[at : (at := at + draw.randint(1, 25))])
        assert [frame.encode() for frame in heard] == [p for p in pieces if len(p) == 10]
        assert parser.skipped == len(stream) - wire.FRAME_BYTES * len(heard)


def test_a_volume_fits_four_digits_and_is_never_zero():
    values = [0.001, 5, 9.9996, 85, 999.97, 5000]
    assert list(map(number, values)) == ["0.001", "5.000", "10.00", "85.00", "1000", "5000"]
    for value in (0, 0.0004, 10_000):
        with pytest.raises(ValueError, match="cannot be given"):
            number(value)


def test_the_simulated_pump_answers_in_basic_mode_with_its_alarm_and_errors():
    pump = SyringePumpSimulator()
    for request, reply in [
        (b"", b"00A?R"),
        (b"", b"00S"),
        (b"HUH", b"00S?"),
        (b"VOL 12345", b"00S?OOR"),
        (b"VOL 0", b"00S"),
        (b"RUN", b"00I"),
        (b"DIA 10", b"00I?NA"),
    ]:
        assert pump.step(0, packet(request.decode())) == b"\x02" + reply + b"\x03"
    assert pump.step(1000, packet("5STP")) == b""
    assert flowing(pump, 1000)


def test_in_safe_mode_the_pump_ignores_garbage_and_stops_when_the_host_dies():
    pump = SyringePumpSimulator()
    for command in ("", "SAF3", "RAT3MM", "VOL1"):
        pump.step(0, packet(command))
    pump.step(0, b"RUN\r" + packet("RUN")[:-2] + b"\0\x03")
    assert not pump.take_flows()
    pump.step(1, packet("RUN"))
    assert pump.step(10, b"") == packet("00A?T")
    assert not flowing(pump, 10)
    assert pump.total_ml == pytest.approx(0.15)
