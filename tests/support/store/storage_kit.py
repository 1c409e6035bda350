"""A project whose data lies in a folder, on HDFS or on S3, and a way to break each at any step."""

import itertools
import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from store_project import Project

from paceline.dsl.pipeline import DirectInput, Output
from paceline.store.backends.hdfs.path import HdfsPath
from paceline.store.backends.local import LocalPath
from paceline.store.backends.s3.bucket import Bucket


class Folder:
    def __init__(self, root):
        self.root, self.environ = str(root), {}

    def write(self, location, text):
        path = Path(location)
        Project(path.parent).write(path.name, text)

    def read(self, location):
        return Path(location).read_text()

    def names(self, location):
        return sorted(str(path.relative_to(location)) for path in Path(location).rglob("*") if path.is_file())

    def remove(self, location):
        shutil.rmtree(location) if os.path.isdir(location) else os.unlink(location)


class OnServer:
    def __init__(self, server):
        self.root, self.environ = server.new_folder(), server.environ
        self.write, self.read, self.names = server.write, server.read, server.names
        self.remove = server.remove


def data_on(kind, request, folder):
    """`kind` is "folder", or the name of a server's fixture."""
    return Folder(folder) if kind == "folder" else OnServer(request.getfixturevalue(kind))


class DataProject(Project):
    """Its applications write `files` to every output: by default as Spark does, under new names."""

    def __init__(self, folder, data):
        super().__init__(folder)
        self.data = data
        self.environ = dict(data.environ)
        self.files = None
        self.version = "v1"

    def at(self, name):
        return f"{self.data.root}/{name}"

    def output(self, name, write="staged"):
        return Output(self.at(name), write=write, replaces_all=write == "staged")

    def add(self, name, inputs=(), outputs=None, **keys):
        inputs = [DirectInput(self.at(each)) if isinstance(each, str) else each for each in inputs]
        return super().add(name, inputs, outputs, **keys)

    def put(self, name, text):
        self.data.write(self.at(name), text)

    def held(self, name):
        return {each: self.data.read(self.at(f"{name}/{each}")) for each in self.data.names(self.at(name))}

    def written(self, version):
        return {f"part-{version}": version, "schema": f"of {version}", "_SUCCESS": ""}

    def begin(self, store, name, attempt=1, level=1):
        staged = store.stage(self.applications[name], attempt, level)
        for location in staged:
            for file, text in (self.files or self.written(self.version)).items():
                is_local = location.startswith("/")
                write = Folder(location).write if is_local else self.data.write
                write(f"{location}/{file}".rstrip("/"), text)
        return staged

    def publish(self, store, name, staged, attempt=1):
        return store.publish(self.applications[name], attempt, 1, staged=staged, modules=())

    def leftovers(self):
        names = self.data.names(self.data.root)
        return [*super().leftovers(), *(each for each in names if "/.staging-" in each or "/.claim-" in each)]


class Killed(BaseException):
    """Nothing catches it, so it leaves what a kill would."""


@contextmanager
def failing(step, error, *, lasting):
    """The write of that number raises `error`; if `lasting`, all that follow do. Yields the failures."""
    counter, failures, lock = itertools.count(), [], threading.Lock()

    def counted(function):
        def call(*arguments, **keywords):
            with lock:
                number = next(counter)
            if number == step or (lasting and number > step):
                failures.append(function.__name__)
                raise error
            return function(*arguments, **keywords)

        return call

    writes = {
        os: ("rename", "replace", "pwrite"),
        LocalPath: ("exchange",),
        HdfsPath: ("rename", "write_chunks"),
        Bucket: ("put", "copy", "_delete_batch"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for owner, names in writes.items():
            for name in names:
                patch.setattr(owner, name, counted(getattr(owner, name)))
        yield failures
