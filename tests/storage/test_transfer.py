"""A transfer between any two kinds of storage, published as a run does it."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from storage_kit import DataProject, Folder, Killed, data_on
from store_project import die

from paceline.dsl.pipeline import DirectInput
from paceline.store.backends.local import LocalPath
from paceline.store.backends.registry import Storages
from paceline.store.transfer import copying, source, target
from paceline.store.transfer.copying import transfer
from paceline.store.transfer.manifest import manifest_path

FILES = {"a": "first", "day=1/b [é]%20": "second!", "day=2/c": "x" * 40, "_SUCCESS": ""}
KINDS = ("folder", "s3_in_memory")


class Route:
    """Copies `in` on one storage to `copy` on another."""

    def __init__(self, folder, here, there):
        self.source, self.project = DataProject(folder, here), DataProject(folder, there)
        self.project.environ |= here.environ
        self.project.add("copy", [DirectInput(self.source.at("in"), check=False)], ["copy"])
        self.project.add("reader", [DirectInput(self.source.at("in"))], [])
        self.at = Storages.of(self.project.pipeline, self.project.environ).at
        self.said = []

    def put(self, files):
        for name, text in files.items():
            self.source.put(f"in/{name}".rstrip("/"), text)

    def remove(self, name):
        self.source.data.remove(self.source.at(f"in/{name}".rstrip("/")))

    def run(self, **options):
        """How many files moved."""
        store = self.project.open(selected=("copy",))
        staged = store.stage(self.project.applications["copy"], 1, 1)
        paths = map(self.at, (self.source.at("in"), *staged, self.project.at("copy")))
        try:
            self.summary = transfer(*paths, say=self.said.append, **options)
        except BaseException:
            die(store)
            raise
        self.project.publish(store, "copy", staged)
        store.close()
        return self.summary.moved_files

    @property
    def copy(self):
        return self.project.held("copy")

    def side_files(self):
        names = self.project.data.names(self.project.at(".paceline-outputs"))
        return sorted({name.partition("-")[0] for name in names})


@pytest.fixture(params=[("folder", "folder")], ids="-".join)
def route(request, tmp_path, monkeypatch):
    for module in (source, target, copying):
        monkeypatch.setattr(module, "CHUNK_SIZE", 16)
    here, there = (data_on(kind, request, tmp_path / f"data{n}") for n, kind in enumerate(request.param))
    return Route(tmp_path, here, there)


def on(routes):
    """HDFS is slow to write to, so CI leaves most of its routes out."""
    cases = [
        pytest.param(each, marks=[pytest.mark.slow] * ("hdfs" in each and each != ("hdfs", "hdfs")))
        for each in routes
    ]
    return pytest.mark.parametrize("route", cases, indirect=True, ids="-".join)


EVERY_ROUTE = [
    *itertools.product(KINDS, repeat=2),
    ("s3", "s3"),
    ("folder", "hdfs"),
    ("hdfs", "folder"),
    ("hdfs", "hdfs"),
    ("hdfs", "s3_in_memory"),
    ("s3_in_memory", "hdfs"),
]
EVERY_TARGET = [("folder", kind) for kind in (*KINDS, "hdfs")]


@on(EVERY_ROUTE)
def test_only_what_changed_moves_and_what_is_gone_is_removed(route):
    route.put(FILES)
    assert route.run() == 4 and route.copy == FILES
    assert route.summary == copying.Summary(4, 52, 4, 52)
    assert route.run() == 0
    route.put({"a": "FIRST"})
    assert route.run() == 1 and route.summary.moved_bytes == 5
    assert route.copy == FILES | {"a": "FIRST"}

    # As when Spark runs again: all is written anew, under other names.
    route.remove("")
    again = {"a/deeper": "x" * 40, "renamed": "FIRST", "twin": "FIRST", "new": "x" * 39 + "y"}
    route.put(again)
    assert route.run() == 1 and route.copy == again
    assert route.side_files() == [".manifest", ".receipt"]
    manifest_path(route.at(route.project.at("copy"))).remove()
    assert route.side_files() == [".receipt"]
    assert route.run() == 0 and route.copy == again


@on([(kind, kind) for kind in (*KINDS, "hdfs")])
def test_a_lone_file_a_glob_and_an_empty_folder_are_copied(route):
    route.put({"": "a lone file of several chunks"})
    assert (route.run(), route.run()) == (1, 0)
    assert route.project.data.read(route.project.at("copy")) == "a lone file of several chunks"
    route.remove("")
    route.put(FILES)
    route.run(only="{day=[2-9],a}")
    assert route.copy == {name: FILES[name] for name in ("a", "day=2/c")}
    route.run(only="day=1")
    assert list(route.copy) == ["day=1/b [é]%20"]
    with pytest.raises(FileNotFoundError, match="nothing to copy"):
        route.run(only="month=*")
    route.remove("")
    route.put({".paceline-outputs/.receipt": "not data"})
    route.run()
    assert route.copy == {} and route.at(route.project.at("copy")).exists()


def test_an_unchanged_file_is_not_even_read(route, monkeypatch):
    route.put(FILES)
    route.run()
    route.put({"a": "FIRST"})
    read, read_range = set(), LocalPath.read_range
    monkeypatch.setattr(
        LocalPath, "read_range", lambda path, *span: read.add(path.name) or read_range(path, *span)
    )
    route.run()
    assert read == {"a", target.name_in_inbox("a")}


def test_times_and_modes_are_kept_and_the_published_copy_is_never_touched(route, monkeypatch):
    route.put(FILES)
    original, copy = Path(route.source.at("in/a")), Path(route.project.at("copy/a"))
    Path(route.source.at("in/link")).symlink_to("a")
    route.run()
    before = copy.stat()
    assert route.copy["link"] == "first" and before.st_mtime_ns == original.stat().st_mtime_ns
    original.chmod(0o750)
    os.utime(original, ns=(5, 5))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(copying, "write_manifest", killing(0, None))
        route.run()
    assert (copy.stat().st_mtime_ns, copy.stat().st_mode) == (before.st_mtime_ns, before.st_mode)
    assert route.run() == 0
    assert (copy.stat().st_mtime_ns, copy.stat().st_mode & 0o777) == (5, 0o750)


def killing(step, function):
    counter = itertools.count()

    def call(*arguments):
        if next(counter) >= step:
            raise Killed
        return function(*arguments)

    return call


@on(EVERY_TARGET)
def test_a_transfer_that_is_cut_short_damages_nothing_and_resumes(route, monkeypatch):
    monkeypatch.setattr(copying, "STREAMS", 1)
    route.put(FILES)
    route.run()
    new = {f"part-{n}": str(n) * (20 - n) for n in range(5)}
    route.remove("")
    route.put(new)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(target, "_store", killing(3, target._store))
        route.run()
    assert route.copy == FILES
    route.put({"part-0": "z" * 20})  # what had arrived of it is now out of date
    assert route.run() == 3
    assert route.copy == new | {"part-0": "z" * 20}
    assert any("had brought 2 files" in line for line in route.said)
    assert route.side_files() == [".manifest", ".receipt"] and route.project.leftovers() == []


def test_a_process_that_is_killed_in_the_middle_of_a_file_leaves_nothing_that_is_believed(tmp_path):
    route = Route(tmp_path, Folder(tmp_path / "here"), Folder(tmp_path / "there"))
    route.put({"old": "old"})
    route.run()
    large = "0123456789" * (source.CHUNK_SIZE // 9)
    route.put({"large": large})
    script = """if True:
        import os, pathlib, sys
        from paceline.store.backends.local import LocalPath
        from paceline.store.transfer.copying import transfer
        write = LocalPath.write_chunks
        def until_killed(chunks):
            yield next(chunks)
            os.kill(os.getpid(), 9)
        LocalPath.write_chunks = lambda path, chunks, size: write(path, until_killed(chunks), size)
        transfer(*(LocalPath(pathlib.Path(each)) for each in sys.argv[1:]), say=print)
    """
    paths = (route.source.at("in"), tmp_path / "staged", route.project.at("copy"))
    assert subprocess.run([sys.executable, "-c", script, *paths]).returncode == -signal.SIGKILL
    assert route.copy == {"old": "old"} and ".inbox" in route.side_files()
    assert route.run() == 1 and route.copy == {"old": "old", "large": large}


@on(EVERY_TARGET)
def test_bytes_that_are_damaged_on_the_way_are_noticed(route, monkeypatch):
    route.put(FILES)

    def damaging(folder, spans):
        return [
            each._replace(data=each.data.replace(b"f", b"g")) for each in source.read_chunks(folder, spans)
        ]

    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match="the copy of a differs from its source"),
    ):
        patch.setattr(target, "read_chunks", damaging)
        route.run()
    assert route.copy == {}
    route.run()
    assert route.copy == FILES


@pytest.mark.parametrize(
    "change", [{"a": "FIRST"}, {"_delta_log/00000000000000000001.json": "{}"}, {"day=2/c": "short"}]
)
def test_a_source_that_changes_meanwhile_is_not_published(route, monkeypatch, change):
    route.put(FILES)
    move = copying._move
    with monkeypatch.context() as patch, pytest.raises(OSError, match="while it was being copied"):
        patch.setattr(copying, "_move", lambda *arguments: route.put(change) or move(*arguments))
        route.run()
    assert route.copy == {}
    route.run()
    assert route.copy == FILES | change


def test_a_file_that_lands_meanwhile_is_left_for_the_next_transfer(route, monkeypatch):
    route.put(FILES)
    move = copying._move
    with monkeypatch.context() as patch:
        patch.setattr(copying, "_move", lambda *arguments: route.put({"late": "comer"}) or move(*arguments))
        route.run()
    assert route.copy == FILES
    assert route.run() == 1 and route.copy == FILES | {"late": "comer"}


def test_a_transfer_that_is_stopped_fetches_no_more_and_keeps_what_came(route, monkeypatch):
    monkeypatch.setattr(copying, "STREAMS", 1)
    route.put(FILES)
    asked = itertools.count()
    with pytest.raises(OSError, match="was stopped"):
        route.run(is_stopped=lambda: next(asked) > 0)
    assert route.copy == {} and route.run() == 3


def test_an_edited_copy_is_not_taken_for_the_original(route):
    route.put(FILES)
    route.run()
    route.project.put("copy/a", "FIRST")
    staged = route.at(route.project.at("staged"))
    summary = transfer(route.at(route.source.at("in")), staged, route.at(route.project.at("copy")), say=print)
    assert summary.moved_files == 1 and route.project.held("staged") == FILES


def test_what_cannot_be_copied_is_refused(route):
    route.put({"metadata/v1.metadata.json": "{}"})
    with pytest.raises(OSError, match="an Iceberg table records its own location"):
        route.run()
    route.remove("metadata")
    os.mkfifo(route.source.at("in/pipe"))
    with pytest.raises(OSError, match=r"only files and folders can be copied.*pipe"):
        route.run()


def test_a_large_object_goes_to_s3_in_parts(s3, tmp_path, request):
    route = Route(tmp_path, Folder(tmp_path / "here"), data_on("s3", request, None))
    files = {"large": "".join(letter * 6_000_000 for letter in "abc")}
    route.put(files)
    assert (route.run(), route.run()) == (1, 0)
    assert route.copy == files
