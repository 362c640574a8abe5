"""Sessions with a joystick, the operator and moving windows replay, exactly and as a what-if."""

from hardware.signals import KeyPress, Position
from rig.replay.exact import replay
from rig.replay.what_if import what_if
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import only_session, virtual

MAPPING = """
bar = R.moving(-4)
await rig.show(bar, FIX.following(rig.operator))
await rig.operator.acquire(bar, within_s=s.acquire_s, otherwise="never_met", name="met")
await rig.first(rig.operator.key("k").pressed())
rig.record(x=rig.operator.position[0])
await rig.reward()
"""


def test_the_operators_mouse_and_keys_replay(tmp_path):
    file = write_task(tmp_path, MAPPING, protocol='keys = { k = "Keep" }', pointer="touch")
    script = [(1.1, Position("operator", 1.1, 1.0, 0.0)), (2.0, KeyPress("k", 2.0))]
    virtual(tmp_path / "data", file, script=script, block_trials=1, blocks=1)
    folder = only_session(tmp_path / "data")
    assert "exactly" in replay(folder)
    assert [*what_if(folder, {})] == ["0 of 1 attempt would have been decided otherwise."]
    assert "-> never_met" in next(what_if(folder, {"acquire_s": 0.45}))


def test_a_joystick_is_judged_again_from_its_recorded_path(tmp_path):
    trial = """
    await rig.show(R)
    await rig.joystick.turned(180).acquire(R, within_s=s.acquire_s, otherwise="slow")
    await rig.reward()
    """
    file = write_task(tmp_path, trial, pointer="joystick")
    virtual(tmp_path / "data", file, block_trials=2, blocks=1)
    folder = only_session(tmp_path / "data")
    assert "exactly" in replay(folder)
    assert next(what_if(folder, {})).startswith("0 of")
    assert "-> slow" in next(what_if(folder, {"acquire_s": 0.1}))
