import errno
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import msgpack
import pytest
from timing_helpers import application, timings_of

from paceline.controller.progress.shape import Mark, Shape
from paceline.controller.timing import History, Observation, StartUp
from paceline.dsl.errors import PipelineError
from paceline.store.history import add_to_history, read_history
from paceline.store.packing import pack, unpack_each

FIRST = Observation("train.é", "c0de", 2, "25", 6.5, 1769817600.0, "r1", 2, 4096, {"clean": 1}, 1.5)
FIRST = replace(FIRST, metrics={"auc": 0.75}, ending=1.25)
KILLED = Observation("train.é", "c0de", 3, '{"n": 100}', 40.0, 1769904000.0, "r2", 8, finished=False)
COPY = replace(FIRST, owner="../p.yaml", copy_of="train", common_code="c0", cluster="east")
SAMPLE = History((FIRST, KILLED), (StartUp(24.5, 1769817590.0), StartUp(3.25, 1769903990.0, warm=True)))


@pytest.fixture
def file(tmp_path):
    return Path(
        shutil.copy(Path(__file__).parent / "formats/history-1.msgpack", tmp_path / "history.msgpack")
    )


def test_the_first_released_format_opens_whole(file, caplog):
    assert read_history(file.parent) == SAMPLE
    assert not caplog.records


def test_the_second_format_opens_whole(tmp_path):
    shutil.copy(Path(__file__).parent / "formats/history-2.msgpack", tmp_path / "history.msgpack")
    assert read_history(tmp_path) == History((COPY,), (StartUp(24.5, 1769817590.0, cluster="east"),))


def test_reading_or_adding_nothing_creates_nothing(tmp_path):
    add_to_history(tmp_path / "state", [])
    assert read_history(tmp_path / "state") == History()
    assert not list(tmp_path.iterdir())


def test_additions_come_back_in_order_from_private_files(tmp_path):
    state = tmp_path / "state"
    add_to_history(
        state, [replace(FIRST, upstream_levels=MappingProxyType({"clean": 1}))], SAMPLE.start_ups[0]
    )
    add_to_history(state, [KILLED])
    add_to_history(state, [], SAMPLE.start_ups[1])
    assert read_history(state) == SAMPLE
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in state.iterdir()} == {0o600}


def test_a_newer_version_is_refused_and_left_alone(file):
    content = msgpack.packb({"format": "paceline-history", "version": 3})
    file.write_bytes(content)
    with pytest.raises(PipelineError, match=r"version 3.*upgrade"):
        read_history(file.parent)
    with pytest.raises(PipelineError, match=r"version 3.*upgrade"):
        add_to_history(file.parent, [FIRST])
    assert file.read_bytes() == content


def test_unknown_fields_and_kinds_of_record_are_not_damage(file, caplog):
    header, *records = (value for value, _ in unpack_each(file.read_bytes()))
    records = [
        *((kind, fields | {"gpus": {1: [2]}}) for kind, fields in records),
        ("shutdown", {"seconds": 1}),
    ]
    file.write_bytes(b"".join(map(pack, [header | {"records": len(records), "host": "x"}, *records])))
    assert read_history(file.parent) == SAMPLE
    add_to_history(file.parent, [FIRST])
    assert read_history(file.parent).observations == (FIRST, KILLED, FIRST)
    assert not caplog.records and not list(file.parent.glob("*damaged*"))


def test_an_id_that_is_not_utf_8_is_kept(tmp_path):
    add_to_history(tmp_path, [odd := replace(FIRST, application="caf\udce9")])
    assert read_history(tmp_path).observations == (odd,)


def test_a_history_that_cannot_be_opened_is_named(tmp_path):
    (tmp_path / "history.msgpack").mkdir()
    with pytest.raises(PipelineError, match=r"history\.msgpack: cannot read the history"):
        read_history(tmp_path)


def test_a_file_cut_at_any_byte_gives_the_records_before_the_cut_and_a_warning(file, caplog):
    content = file.read_bytes()
    for length in range(len(content)):
        file.write_bytes(content[:length])
        found = read_history(file.parent).observations
        assert found == SAMPLE.observations[: len(found)]
    assert found == SAMPLE.observations
    assert len(caplog.records) == len(content)


@pytest.mark.parametrize("byte", [0x00, 0x90, 0xC0, 0xDD])
def test_no_changed_byte_stops_a_run(file, byte, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    content = file.read_bytes()
    version = content.index(b"version") + len(b"version")
    seen = set()
    for index in set(range(len(content))) - {version}:
        file.write_bytes(content[:index] + bytes([byte]) + content[index + 1 :])
        history = read_history(file.parent)
        if repr(history) in seen:  # most changes only cost the same records
            continue
        seen.add(repr(history))
        found = history.observations
        timings = timings_of(application("train.é", (5, 25)), found)
        add_to_history(file.parent, [FIRST])
        assert timings is None or all(0 <= timing.average <= timing.worst for timing in timings)


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: content + b"\xc1"])
def test_a_damaged_file_is_kept_aside_and_its_sound_records_carried_on(file, caplog, damage):
    damaged = damage(file.read_bytes())
    file.write_bytes(damaged)
    add_to_history(file.parent, [FIRST])
    (aside,) = file.parent.glob("history.damaged-*")
    assert aside.read_bytes() == damaged
    assert read_history(file.parent).observations == (FIRST, KILLED, FIRST)
    assert [aside.name in record.message for record in caplog.records] == [True]


def test_a_failed_write_leaves_the_old_history(file, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        add_to_history(file.parent, [FIRST])
    assert read_history(file.parent) == SAMPLE


def test_runs_that_add_at_once_lose_nothing(tmp_path):
    added = [replace(FIRST, application=str(number)) for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: add_to_history(tmp_path, [each]), added))
    assert sorted(read_history(tmp_path).observations, key=lambda each: int(each.application)) == added


def test_size_is_bounded_but_the_only_evidence_of_a_kind_stays(tmp_path):
    rare = [replace(FIRST, setting="100"), replace(FIRST, cores=64), replace(FIRST, application="other")]
    killed = [replace(FIRST, setting="100", finished=False, run=f"k{number}") for number in range(50)]
    nightly = [replace(FIRST, run=str(number)) for number in range(500)]
    add_to_history(tmp_path, [*rare, *killed, *nightly], StartUp(3, 0, warm=True))
    for seconds in range(25):
        add_to_history(tmp_path, [], StartUp(seconds, 0))
    history = read_history(tmp_path)
    assert history.observations == (*rare, killed[-1], *nightly[-24:])
    assert [start_up.seconds for start_up in history.start_ups] == [3, *range(5, 25)]


def test_a_script_edited_every_night_does_not_grow_the_history_for_ever(tmp_path):
    add_to_history(tmp_path, [replace(FIRST, code=str(night), setting=str(night)) for night in range(1000)])
    assert len(read_history(tmp_path).observations) == 24 + 128 + 16


SHAPE = Shape((Mark(0.0, 0.0, 0.0), Mark(0.5, 4.0, 3.0), Mark(1.0, 6.5, 5.0)), b"\x07")


def test_only_the_latest_shapes_of_each_setting_are_kept(tmp_path):
    add_to_history(tmp_path, [replace(FIRST, setting=setting, shape=SHAPE) for setting in "12222222"])
    assert [each.shape for each in read_history(tmp_path).observations] == [SHAPE, None, None, *[SHAPE] * 5]


@pytest.mark.parametrize(
    "keys",
    [{"marks": ()}, {"marks": SHAPE.marks[::-1]}, {"marks": ("abc", "abd")}, {"stages": 3}, {"sharing": 0}],
)
def test_a_senseless_shape_does_not_cost_its_time(tmp_path, keys):
    add_to_history(tmp_path, [replace(FIRST, shape=replace(SHAPE, **keys))])
    assert read_history(tmp_path).observations == (FIRST,)
