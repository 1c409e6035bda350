"""What one attempt's Python processes have in common, on the driver and on the executors."""

import contextlib
import json
import os
import shutil
import socket
import sys
import time
from dataclasses import asdict, dataclass, field
from importlib.machinery import BuiltinImporter, FrozenImporter
from pathlib import Path
from typing import Any

VARIABLE = "PACELINE_WORKSPACE"
_OURS = frozenset({"paceline", "pyspark", "py4j", "ray", "encodings", "sitecustomize", "__main__"})
# A network file system shows news late.
_LOOKS, _PAUSE = 10, 0.2


@dataclass(frozen=True)
class Workspace:
    """Differs for every attempt, so Spark gives each its own Python workers.

    It is `shipped` when some host of the cluster cannot see these folders. `slow_imports` are made once for
    each executor, and not by each of its workers. `claims` has the run's claim on each local output: a host
    that lacks that file does not share the output's folder.
    """

    tag: str
    cwd: str
    scratch: str
    log: str
    import_paths: tuple[str, ...]
    shipped: bool
    slow_imports: tuple[str, ...] = ()
    driver_host: str = field(default_factory=socket.gethostname)
    claims: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> Path:
        """The attempt's private `SparkFiles` folder."""
        return Path(self.scratch, "files")

    @property
    def task_logs(self) -> Path:
        """Holds a log for each of the other hosts, which the driver adds to `log` at the end."""
        return Path(self.scratch, "task-logs")

    def open_log_for_tasks(self) -> int | None:
        """None if this host cannot see it. On NFS, two hosts that append to one file lose lines."""
        host = socket.gethostname()
        if host == self.driver_host and os.path.exists(self.log):
            return os.open(self.log, os.O_WRONLY | os.O_APPEND)
        if not os.path.exists(self.lease):  # also where the tasks' user may not look
            return None
        self.task_logs.mkdir(exist_ok=True)
        # Synchronous, since the driver may read it before this process has closed it.
        return os.open(self.task_logs / host, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_DSYNC, 0o600)

    def require_shared_outputs(self) -> None:
        """For a task. Its executor may have joined after the session's hosts were checked."""
        for output, claim in self.claims.items():
            if not _shows_up(claim):
                raise OSError(
                    f"The folder where {output} is written is not shared with {socket.gethostname()}, so "
                    "what a task wrote there would stay on that host. Mount it on every host, or use an "
                    'hdfs:// or s3a:// URI. If no executor uses it, give the port as {"path": ..., '
                    '"check": false}.'
                )

    @property
    def lease(self) -> Path:
        return lease_in(self.scratch)

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_environment(cls) -> "Workspace":
        return cls.decode(os.environ[VARIABLE])

    @classmethod
    def decode(cls, text: str) -> "Workspace":
        fields = json.loads(text)
        fields.update({name: tuple(fields[name]) for name in ("import_paths", "slow_imports")})
        return cls(**fields)

    def adopt(self) -> None:
        """Gives this process the attempt's modules and added files."""
        from pyspark.files import SparkFiles

        # Bytecode is checked by whole seconds and size, which can miss a quick edit of a sibling.
        sys.dont_write_bytecode = True
        first, *others = self.import_paths
        sys.path[:0] = [first, str(self.files), *others]
        spark_files: Any = SparkFiles
        shared_root = spark_files.getRootDirectory

        def locate(name: str) -> str:
            """Files that the session itself was started with lie in the shared folder."""
            own = self.files / name
            connected = spark_files._is_running_on_worker or spark_files._sc
            shared = Path(shared_root(), name) if connected and not own.exists() else own
            return str(shared if shared.exists() else own)

        spark_files.getRootDirectory = staticmethod(lambda: str(self.files))
        spark_files.get = staticmethod(locate)
        self._forget_shadowed_modules()

    def _forget_shadowed_modules(self) -> None:
        """A user's `filelock.py` must win over the library that Paceline happened to import first."""
        local = {
            entry.stem
            for folder in map(Path, self.import_paths)
            for entry in (*folder.glob("*.py"), *(init.parent for init in folder.glob("*/__init__.py")))
        }
        # Python itself lets a script's folder hide the standard library, but for what is built into it.
        is_script = not sys.flags.safe_path
        shadowed = {
            name
            for name in local - _OURS
            if name not in sys.stdlib_module_names
            or (is_script and not (BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name)))
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


def _shows_up(file: str) -> bool:
    """True also where the tasks' user may not look, since no write there can go astray."""
    for _ in range(_LOOKS):
        try:
            os.stat(file)
        except (FileNotFoundError, NotADirectoryError):
            for folder in Path(file).parents[:2]:  # makes an NFS client drop what it has cached
                with contextlib.suppress(OSError):
                    os.scandir(folder).close()
            time.sleep(_PAUSE)
            continue
        except PermissionError:
            pass
        return True
    return False


def lease_in(scratch: str) -> Path:
    """A file that exists for as long as the attempt may run tasks."""
    return Path(scratch, "lease")


def copy_into(folder: Path, source: Path) -> Path:
    copy = folder / source.name
    if source.is_dir():
        shutil.copytree(source, copy, dirs_exist_ok=True)
    elif not (copy.exists() and copy.samefile(source)):
        copy.unlink(missing_ok=True)
        shutil.copy(source, copy)
    return copy
