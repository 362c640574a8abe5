import random
from contextlib import suppress

import pytest

from hardware.errors import DeviceError
from hardware.touch.driver import PanelConnection
from hardware.touch.elo import IDENTIFY, REPORT_ALL, Elo, frame
from hardware.touch.microtouch import MicroTouch
from hardware.touch.packets import Report


def parse(make, *pieces):
    parser = make()
    return [p for piece in pieces for p in parser.parse(piece) if p != "junk"]


@pytest.mark.parametrize(
    ("make", "text", "packet"),
    [
        (Elo, "55 54 01 00 08 00 04 00 00 60", Report("first", 2048, 1024)),
        (Elo, "55 54 04 00 08 00 04 00 00 63", Report("lifted", 2048, 1024)),
        (Elo, "55 54 82 55 01 A0 0F FF 00 D9", Report("held", 341, 4000)),
        (Elo, "55 41 30 30 30 30 00 00 00 00", "ok"),
        (MicroTouch, "C0 00 40 00 20", Report("held", 8192, 4096)),
        (MicroTouch, "80 68 07 7F 7F", Report("lifted", 1000, 16383)),
        (MicroTouch, "C0 01 30 0D 00", Report("held", 6145, 13)),
        (MicroTouch, "01 30 0D", "ok"),
        (MicroTouch, "01 31 0D", "error"),
    ],
)
def test_the_documented_packets_decode(make, text, packet):
    assert parse(make, bytes.fromhex(text)) == [packet]


def test_elo_commands_are_the_documented_bytes():
    assert bytes.fromhex("55 69 00 00 00 00 00 00 00 68") == IDENTIFY
    assert bytes.fromhex("55 4D 00 07 40 00 00 00 00 93") == REPORT_ALL


def some_packets(make, rng, count):
    """Reports and replies, interleaved, with payloads rich in framing bytes."""
    for _ in range(count):
        a, b = (rng.choice([0x55, 0x54, 0x01, 0x0D, rng.randrange(128)]) for _ in "ab")
        c, d = rng.randrange(16), rng.randrange(16)
        if rng.random() < 0.2:
            yield frame(b"I20") if make is Elo else b"\x01Q10100\r", "identity"
        elif make is Elo:
            yield frame(bytes([0x54, 2, a, c, b, d])), Report("held", a + 256 * c, b + 256 * d)
        else:
            yield bytes([0xC8, a, c, b, d]), Report("held", a + 128 * c, b + 128 * d)


def cut_up(data, rng):
    cuts = sorted(rng.choices(range(len(data) + 1), k=rng.randrange(len(data))))
    return [data[a:b] for a, b in zip([0, *cuts], [*cuts, len(data)], strict=True)]


@pytest.mark.parametrize("make", [Elo, MicroTouch], ids=lambda make: make.name)
def test_parsers_survive_any_split_and_recover_from_any_damage(make):
    rng = random.Random(1)
    for _ in range(400):
        wire, packets = zip(*some_packets(make, rng, 8), strict=True)
        assert parse(make, *cut_up(b"".join(wire), rng)) == list(packets)

        damaged, at = bytearray(wire[3]), rng.randrange(len(wire[3]))
        damaged[at : at + rng.randrange(6)] = rng.randbytes(rng.randrange(12))
        data = b"".join([*wire[:3], damaged, *wire[4:]])
        found = parse(make, *cut_up(data, rng))
        assert found == parse(make, data)
        assert (*found[:3], *found[-3:]) == packets[:3] + packets[-3:]


def test_elo_never_yields_a_touch_from_a_bad_checksum():
    good = bytes.fromhex("55 54 82 55 01 A0 0F FF 00 D9")
    for at in range(10):
        for value in set(range(256)) - {good[at]}:
            bad = good[:at] + bytes([value]) + good[at + 1 :]
            assert parse(Elo, bad + good) == parse(Elo, good)


@pytest.mark.parametrize("make", [Elo, MicroTouch], ids=lambda make: make.name)
def test_bursts_of_garbage_press_nothing(make):
    rng, hand = random.Random(2), make()
    for _ in range(3000):
        contacts = hand.see("identity", 0) + hand.quiet()
        for packet in hand.parse(rng.randbytes(40)):
            contacts += hand.see(packet, 0)
        assert not contacts


@pytest.mark.parametrize("make", [Elo, MicroTouch], ids=lambda make: make.name)
def test_any_bytes_give_sound_contacts_or_a_lost_link_and_nothing_piles_up(make):
    rng, contacts = random.Random(3), []
    for _ in range(400):
        data = bytearray(b"".join(wire * 3 for wire, _ in some_packets(make, rng, 6)))
        for _ in range(rng.randrange(6)):
            at = rng.randrange(len(data))
            piece = rng.choice([rng.randbytes(3), data[at // 2 : at], data[at : at + 1] * 40])
            data[at : at + rng.randrange(4)] = piece
        parser, conversation = make(), PanelConnection(make(), lambda _: None)
        with suppress(DeviceError):
            for read, chunk in enumerate([b"", b"", *cut_up(bytes(data), rng), b""]):
                parser.parse(chunk)
                assert len(parser._pending) < 18
                found = conversation.receive(chunk, read / 1000)
                assert all(each.time_s <= read / 1000 for each in found)
                contacts += found
    assert len(contacts) > 1000
    assert all(0 <= value < (4096 if make is Elo else 16384) for c in contacts for value in c[2:])
