"""What `RemoteDriver` has done on its node. One process there runs it all, and holds the sessions."""

import os
import queue
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from paceline.actors.session.client import Session
from paceline.actors.session.java import java_environment
from paceline.actors.session.master.hosts import require_fit_hosts
from paceline.actors.session.provider import SessionProvider
from paceline.actors.session.spec import SessionInfo, SessionSpec
from paceline.store.reuse.code import content_digest
from paceline.system.clock import instant

_LARGEST_READ = 8 << 20
# It has left this process's tree, so nothing that kills the tree stops it. Its input ends with this process.
_REMOVE_AT_THE_END = 'exec 3<&0; (read -r _ <&3; sleep 2; rm -rf "$0") &'

_removers: list["subprocess.Popen[bytes]"] = []
_providers: dict[Path, SessionProvider] = {}
_notices: dict[Path, "queue.SimpleQueue[tuple[str, str]]"] = {}
_sessions: dict[int, Session] = {}


def settle_in(workdir: Path, uses_spark: bool) -> int:
    """Returns this process's id."""
    if uses_spark:
        os.environ.update(java_environment(os.environ))
    workdir.mkdir(mode=0o700)
    command = ["sh", "-c", _REMOVE_AT_THE_END, str(workdir)]
    _removers.append(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
    _notices[workdir] = queue.SimpleQueue()
    return os.getpid()


def environment() -> dict[str, str]:
    return dict(os.environ)


def clock() -> float:
    return instant()


def digests(paths: Iterable[str]) -> dict[str, str]:
    return {path: content_digest(path) for path in paths if os.path.exists(path)}


def missing_folders(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not os.path.isdir(path)]


def start_session(provider: SessionProvider, spec: SessionSpec, log: Path) -> SessionInfo:
    def tell(kind: str, text: str) -> None:
        _notices[spec.workdir].put((kind, text))

    info = _providers.setdefault(spec.workdir, provider).start(spec, log, tell)
    session = _sessions[info.pid] = Session(info)
    if spec.settings.is_remote:
        require_fit_hosts(session.host, spec.needs, tell)
    return info


def take_notices(workdir: Path) -> list[tuple[str, str]]:
    return [_notices[workdir].get() for _ in range(_notices[workdir].qsize())]


def ask_host(session: int, method: str, *args: object) -> object:
    return getattr(_sessions[session].host, method)(*args)


def end_session(workdir: Path) -> None:
    if provider := _providers.get(workdir):
        provider.close()


def make_scratch(scratch: Path, log: Path, files: Mapping[str, bytes]) -> None:
    scratch.mkdir(mode=0o700)
    log.touch(0o600)
    for name, content in files.items():
        (scratch / name).write_bytes(content)


def read_from(path: Path, offset: int) -> bytes:
    if not path.exists():
        return b""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(_LARGEST_READ)


def read_files(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
