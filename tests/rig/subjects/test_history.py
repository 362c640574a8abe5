"""An animal's place, numbering and ledger survive whatever is done to its folders."""

import json
import os
import shutil
from random import Random

import pytest

from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.engine.inputs import Interrupt
from rig.errors import UserError
from rig.session.folder import read_setup
from rig.subjects import other_data_folders, registry, session_log
from rig.subjects.history import read_history
from rig.subjects.ledger import read_ledger
from rig.workflows import launch
from tests.helpers.commands import attempt, succeed
from tests.helpers.folders import FORMAT1, costa, cut, marmoset, zero
from tests.helpers.sessions import completed, forget, virtual

pytestmark = pytest.mark.usefixtures("noon")


@pytest.fixture
def noon(monkeypatch):
    at = registry.wall_clock().replace(hour=12).timestamp()
    monkeypatch.setattr(registry, "time", type("Clock", (), {"time": lambda: at}))


@pytest.fixture
def data(tmp_path):
    return tmp_path / "damaged"


@pytest.fixture
def server(data):
    (data / "server").mkdir(parents=True)
    return data / "server"


def ledger(data, name="m"):
    days = read_ledger(registry.find(data, name)).days
    return [(d.when, d.confirmed_ml, d.unknown_ml, d.by_hand_ml, d.weight_kg) for d in days]


def show(data, name="m"):
    return succeed("subject", "show", name, "--data", data)


def place(folder):
    setup = read_setup(folder)
    past = [block[:5] for block in setup.past]
    return setup.subject, setup.session, setup.subject_seed, setup.stage, setup.phase, past


def test_archiving_every_session_keeps_the_number_the_discrimination_and_the_ledger(
    data, server, capsys
):
    days = [marmoset(data)]
    while completed(days[-1]).block.iloc[0] < 3:
        days.append(marmoset(data))
    twin = shutil.copytree(data, data.with_name("twin"))
    before = ledger(data)
    for day in days:
        shutil.move(day, server)
    assert ledger(data) == before
    assert f"{len(days)} of {len(days)} sessions" in show(data)
    capsys.readouterr()
    today = marmoset(data, models=["Delta1"])
    said = capsys.readouterr().out
    assert "today's fits and the simulated animal's memory will lack trials" in said
    assert f"sessions: 1-{len(days)}." in said
    assert place(today) == place(marmoset(twin))
    assert today.name.startswith(f"{len(days) + 1:04}_")
    assert completed(today).block.iloc[0] >= 3


def test_an_archived_curriculum_keeps_its_stage_and_its_proposal(data, server):
    shutil.move(virtual(data, "gaze-training", interval_s=0.3, rig={"gaze.rate_hz": 60}), server)
    assert "--stage large-dot" in show(data)
    succeed("subject", "set", "m", "--stage", "Large dot", "--data", data)
    for _ in range(2):
        day = virtual(data, "gaze-training", script=[(2.0, Interrupt("test"))])
        assert read_setup(day).stage == "large-dot"
        shutil.move(day, server)


def test_the_deck_runs_on_when_the_first_session_is_moved_out(data, server):
    first, _ = costa(data), costa(data)
    twin = shutil.copytree(data, data.with_name("twin"))
    shutil.move(first, server)
    cards = ["left", "right", "p_left"]
    assert completed(costa(data))[cards].equals(completed(costa(twin))[cards])


@pytest.mark.parametrize("name", ["good_0002_x", "20270101_C", "old/0007"])
def test_a_folders_name_changes_nothing(data, name):
    costa(data)
    second = costa(data, script=[(4, Interrupt("test"))])
    before = ledger(data)
    second.parent.joinpath(name).parent.mkdir(exist_ok=True)
    renamed = second.rename(second.parent / name)
    assert ledger(data) == before
    assert str(renamed) in show(data)
    assert read_setup(costa(data)).session == 3


def test_a_copy_counts_once_and_either_can_be_resumed_but_not_both(data):
    folder = costa(data, script=[(20, Interrupt("test"))], block_trials=12)
    before = ledger(data)
    copy = shutil.copytree(folder, f"{folder} - Copy", copy_function=shutil.copy)
    assert ledger(data) == before and before[-1][1] > 0
    launch.resume(folder)
    assert ledger(data)[-1][1] == pytest.approx(completed(folder).reward_ml.sum() + 0.085)
    assert "cannot be resumed" in attempt("resume", copy).error
    assert read_history(registry.find(data, "m")).warnings == []


def test_another_animals_session_is_named_and_not_counted(data):
    own, other = costa(data), costa(data, subject="n")
    before = ledger(data)
    shutil.move(other, own.with_name("0002_stray"))
    assert ledger(data) == before
    assert "it is n's session" in show(data)


def test_a_renamed_animals_folder_is_still_one_animal(data):
    home = costa(data).parent.rename(data / "simulated" / "Max")
    days = [costa(data, subject="m"), costa(data, subject="Max")]
    assert [(day.parent, *place(day)[:2]) for day in days] == [(home, "m", 2), (home, "m", 3)]
    shutil.copytree(home, home.with_name("new"))
    assert len(registry.all_subjects(data, registry.SIMULATED)) == 1
    with pytest.raises(UserError, match="is a copy of m's folder"):
        costa(data, subject="new")


def test_a_second_data_folder_is_questioned(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(other_data_folders, "_list_file", lambda: tmp_path / "folders.txt")
    first = shutil.copytree(FORMAT1 / "animals", data / "first" / "animals").parent
    second = data / "second"
    other_data_folders.remember(first)
    error = attempt("subject", "add", "M1", "--data", second).error
    assert str(first) in error and "would lack that seed, place in each protocol" in error
    succeed("subject", "add", "M1", "--data", second, "--yes")
    booth = read_setup(next(first.glob("animals/M1/0002*"))).rig
    with pytest.raises(UserError, match="another data folder"):
        launch.run(*load_protocol("costa2016"), booth.model_copy(update={"data_dir": second}), "M1")
    costa(second)
    assert "m is new in" in capsys.readouterr().out


def test_a_renamed_protocol_asks_before_it_starts_from_the_beginning(data):
    marmoset(data)
    with pytest.raises(UserError, match=r'from the beginning.*name = "clarke2014"'):
        marmoset(data, name="clarke-v2")
    protocol = load_protocol("clarke2014", {"name": "clarke-v2", "block_trials": 2, "models": []})
    agreed = launch.RunOptions(confirm=lambda question: True)
    assert read_setup(launch.run(*protocol, load_rig("virtual", data), "m", 1, agreed)).past == ()
    marmoset(data, name="clarke-v2")


DAMAGE = {
    "zeroed journal": (lambda folder: zero(folder / "events.jsonl"), "damaged at line"),
    "cut journal": (lambda folder: cut(folder / "events.jsonl"), "has lost its last"),
    "no journal": (lambda folder: (folder / "events.jsonl").unlink(), "events.jsonl is missing"),
    "empty setup": (lambda folder: cut(folder / "session.json", 0), "session.json is damaged"),
    "no setup": (lambda folder: (folder / "session.json").unlink(), "session.json is missing"),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("stored", [False, True], ids=["new", "format 1"])
def test_a_damaged_session_is_named_and_still_counts(data, kind, stored, capsys):
    if stored:
        shutil.copytree(FORMAT1 / "simulated/marmoset", data / "simulated/marmoset")
    else:
        marmoset(data, subject="marmoset")
    twin = shutil.copytree(data, data.with_name("twin"))
    folder, (spoil, named) = max(data.glob("*/*/000*")), DAMAGE[kind]
    spoil(folder)
    left = {file: file.read_bytes() for file in folder.rglob("*.*")}
    assert ledger(data, "marmoset") == ledger(twin, "marmoset")
    assert named in show(data, "marmoset")
    capsys.readouterr()
    assert place(marmoset(data, subject="marmoset")) == place(marmoset(twin, subject="marmoset"))
    assert named in capsys.readouterr().out
    assert attempt("replay", folder).error
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == left


@pytest.mark.parametrize("kind", ["zeroed journal", "empty setup"])
def test_with_no_record_what_is_sound_is_salvaged_until_a_backup_comes(data, kind):
    folder = costa(data, block_trials=12)
    whole, backup = ledger(data), shutil.copytree(folder, data / "backup")
    forget(folder)
    DAMAGE[kind][0](folder)
    assert 0.7 * whole[-1][1] < sum(day[1] for day in ledger(data)) <= whole[-1][1]
    assert "may be undercounted" in show(data)
    shutil.copytree(backup, folder, dirs_exist_ok=True)
    assert ledger(data) == whole
    assert read_history(registry.find(data, "m")).warnings == []


def test_a_session_killed_and_archived_before_anything_read_it_keeps_its_number(
    data, server, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("rig.runtime.output_writer.OutputWriter.finish", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            costa(data)
    shutil.move(next(data.glob("*/m/0001*")), server)
    assert "was cut off or damaged before it was put on record" in show(data)
    assert read_setup(costa(data)).session == 2


def test_sessions_archived_before_the_record_began_keep_their_place_and_are_named(data, server):
    home = shutil.copytree(FORMAT1 / "simulated/marmoset", data / "simulated/marmoset")
    twin = shutil.copytree(data, data.with_name("twin"))
    first, second = sorted(home.glob("000*"))
    shutil.move(first, server)
    assert "The ledger lacks marmoset's session 1," in show(data, "marmoset")
    shutil.move(second, server)
    assert place(marmoset(data, subject="marmoset")) == place(marmoset(twin, subject="marmoset"))
    shutil.move(server / first.name, home)
    assert "lacks" not in show(data, "marmoset")


def garble(file):
    file.write_bytes(file.read_bytes().replace(b"2", b"\xe9", 1))


@pytest.mark.parametrize("spoil", [lambda file: cut(file, 0), cut, zero, garble, os.remove])
@pytest.mark.parametrize("name", ["records.jsonl", "sessions.jsonl"])
def test_a_damaged_log_is_restored_whole_and_the_damage_is_named(data, server, name, spoil):
    shutil.move(costa(data), server)
    for entry in (("weigh", 5), ("give", 30), ("give", 40), ("correct", 3, 20)):
        succeed("subject", entry[0], "m", *entry[1:], "--data", data)
    file, before = data / "simulated/m" / name, ledger(data)
    content = file.read_bytes()
    spoil(file)
    assert f"{name} was damaged. Every entry was restored" in show(data)
    assert (ledger(data), file.read_bytes()) == (before, content)
    assert place(costa(data, seed=2))[1:3] == (2, 1)
    next(file.parent.glob("*.damaged-1.jsonl")).unlink()
    assert "was damaged" not in show(data)


@pytest.mark.parametrize("spoil", [lambda file: cut(file, 0), os.remove])
def test_with_no_spare_the_seed_and_phase_come_from_the_sessions(data, spoil):
    home = shutil.copytree(FORMAT1 / "animals", data / "animals") / "M1"
    seed = json.loads((home / "records.jsonl").read_text().splitlines()[0])["seed"]
    spoil(home / "records.jsonl")
    assert "Entries are LOST" in show(data, "M1")
    assert registry.real(data, "M1").details() == {"seed": seed, "phase": "before_surgery"}


def test_with_no_spare_the_sound_entries_keep_their_numbers(data):
    home = shutil.copytree(FORMAT1 / "animals", data / "animals") / "M1"
    text = (home / "records.jsonl").read_bytes()
    zero(home / "records.jsonl", text.index(b'"weight_kg": 8.2'), 40)
    assert "Entries are LOST, from number 2" in show(data, "M1")
    assert [day[3] for day in ledger(data, "M1") if day[3]] == [170, 120]


@pytest.mark.parametrize("spare", [True, False])
@pytest.mark.parametrize(
    "save",
    [
        bytes.rstrip,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
    ],
)
def test_records_as_an_editor_saves_them_lose_nothing(data, save, spare):
    succeed("subject", "add", "M1", "--data", data)
    succeed("subject", "give", "M1", 30, "--data", data)
    file = data / "animals/M1/records.jsonl"
    file.write_bytes(save(file.read_bytes()))
    if not spare:
        shutil.rmtree(file.with_name(".spare"))
    said = succeed("subject", "give", "M1", 40, "--data", data)
    assert "has had 70.00 mL" in said and "was damaged" not in said


@pytest.mark.parametrize(
    ("typed", "edited"),
    [('"ml": 30.0', '"ml": "30"'), ('{"kind": "give"', '# checked\n{"kind": "give"')],
)
def test_a_mistaken_edit_of_the_records_changes_no_figure(data, typed, edited):
    for entry in (("add",), ("give", 30), ("give", 40), ("correct", 3, 20)):
        succeed("subject", entry[0], "M1", *entry[1:], "--data", data)
    file = data / "animals/M1/records.jsonl"
    file.write_text(file.read_text().replace(typed, edited, 1))
    assert "has had 50.00 mL" in (said := show(data, "M1")) and "was damaged" in said


def meddle(random, home, server):
    """Do one thing that labs do to an animal's folder."""
    sessions = sorted(file.parent for file in home.rglob("tasks"))
    files = sorted(f for f in home.rglob("*") if f.is_file() and f.suffix != ".lock")
    files = [f for f in files if "json" in f.suffix] if random.random() < 0.8 else files
    name = f"{random.randrange(10**8)}_moved"
    match random.choice(["archive", "restore", "copy", "rename", "truncate", "zero", "delete"]):
        case "archive":
            for each in random.sample(sessions, random.randint(0, len(sessions))):
                shutil.move(each, server / f"{name}{sessions.index(each)}")
        case "restore" if archived := sorted(server.iterdir()):
            shutil.copytree(random.choice(archived), home / name, copy_function=shutil.copy)
        case "copy" if sessions:
            shutil.copytree(random.choice(sessions), home / name)
        case "rename" if sessions:
            random.choice(sessions).rename(home / name)
        case "truncate":
            cut(random.choice(files), random.choice([0, random.random()]))
        case "zero":
            file = random.choice(files)
            zero(file, random.randint(0, file.stat().st_size), random.choice([1, 50, 4096]))
        case "delete":
            random.choice(files).unlink()


def differences(seed, data, days=4):
    """Meddle between days. Returns on how many the animal differed from its twin."""
    random, twin, differed = Random(seed), data / "twin", 0
    (server := data / "server").mkdir(parents=True)
    for day in range(days):
        warned = (data / "simulated").exists() and read_history(registry.find(data, "m")).warnings
        ours, theirs = (place(costa(each, seed=day + 1)) for each in (data, twin))
        assert ours == theirs or warned, f"seed {seed}, day {day}"
        for each in (data, twin):
            subject = registry.find(each, "m")
            subject.record("give", ml=10.0 + day)
            subject.record("set", phase=f"phase{day}")
        for _ in range(4):
            meddle(random, data / "simulated/m", server)
        named = read_history(registry.find(data, "m")).warnings
        assert ledger(data) == ledger(twin) or named, f"seed {seed}, day {day}"
        differed += ours != theirs or ledger(data) != ledger(twin)
    return differed


def test_meddling_between_days_never_changes_an_animal_silently(data):
    differed = [differences(seed, data / str(seed)) for seed in range(6)]
    assert differed.count(0) >= 5  # a warning on every day would not do


def test_progress_shows_only_while_many_sessions_are_first_checked(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(session_log, "_MANY_FOLDERS", 1)
    home = costa(tmp_path).parent
    (home / session_log.SPARE / "checked.json").unlink(missing_ok=True)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    for first in (True, False):
        read_history(registry.find(tmp_path, "m"))
        assert ("Checking m's sessions" in capsys.readouterr().err) == first
