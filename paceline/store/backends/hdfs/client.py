"""Sends requests through a pipe to the JVM that runs jvm/HdfsRequests.java, which listens nowhere."""

import errno
import itertools
import os
import struct
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

from paceline.store.backends.hdfs.settings import HadoopSettings

# In seconds. The first is for an HDFS that has not answered yet, and the second outlasts a failover.
PROBE_LIMIT = 30.0
PATIENCE = 180.0
_START_LIMIT = 120.0
# After a request was given up, others fail at once for this long: cleaning up must end.
REST = 10.0

_SOURCE = Path(__file__).with_name("jvm") / "HdfsRequests.java"
_JAVA_OPTIONS = (
    *("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    *("-XX:+IgnoreUnrecognizedVMOptions", "--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED"),
)
_ERRNOS = {
    "FileNotFoundException": errno.ENOENT,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "FileAlreadyExistsException": errno.EEXIST,
    "AccessControlException": errno.EACCES,
    "PathIsNotEmptyDirectoryException": errno.ENOTEMPTY,
    "QuotaExceededException": errno.EDQUOT,
    "PatternSyntaxException": errno.EINVAL,
    **dict.fromkeys(
        ("SocketException", "SocketTimeoutException", "UnknownHostException", "StandbyException"),
        errno.ECONNABORTED,
    ),
}

_making = threading.Lock()


class _Jvm:
    """It ends when this process does, however that ends."""

    def __init__(self, settings: HadoopSettings) -> None:
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[list[bytes]]] = {}
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.ended_because: str | None = None
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._requests, self._answers = open(our_output, "wb"), open(our_input, "rb")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [*_command(settings), f"/dev/fd/{their_input}", f"/dev/fd/{their_output}"],
                env=os.environ | dict(settings.variables),
                pass_fds=(their_input, their_output),
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # it is needed for cleaning up after Ctrl-C
            )
        except OSError as error:
            raise ConnectionAbortedError(f"Java could not be started: {error}") from error
        finally:
            os.close(their_input)
            os.close(their_output)
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, fields: Sequence[str | bytes], limit: float) -> list[bytes]:
        """After a request that is not answered in time the JVM is ended, or it could yet take effect."""
        encoded = [each.encode(errors="replace") if isinstance(each, str) else each for each in fields]
        number, answer = next(self._numbers), Future[list[bytes]]()
        with self._lock:
            if self.ended_because:
                raise ConnectionAbortedError(self.ended_because)
            self._waiting[number] = answer
        timer = threading.Timer(limit, self.end, [f"it did not answer within {limit:.0f} s"])
        timer.daemon = True
        timer.start()
        try:
            self._send(number, encoded)
            return answer.result()
        finally:
            if answer.done():  # after Ctrl-C the limit must still hold
                timer.cancel()

    def end(self, reason: str) -> None:
        with self._lock:
            self.ended_because = self.ended_because or reason
            self._process.kill()
            self._process.wait()
            while self._waiting:
                self._waiting.popitem()[1].set_exception(ConnectionAbortedError(self.ended_because))

    def _send(self, number: int, fields: Sequence[bytes]) -> None:
        parts = (part for field in fields for part in (struct.pack(">i", len(field)), field))
        message = b"".join((struct.pack(">ii", number, len(fields)), *parts))
        with self._sending, suppress(BrokenPipeError):  # `_listen` tells why it has ended
            self._requests.write(message)
            self._requests.flush()

    def _listen(self) -> None:
        with self._answers, suppress(EOFError):
            while True:
                number, count = struct.unpack(">ii", self._read(8))
                fields = [self._read(int.from_bytes(self._read(4))) for _ in range(count)]
                with self._lock:
                    if answer := self._waiting.pop(number, None):
                        answer.set_result(fields)
        self._output.seek(0)
        lines = [
            each for each in self._output.read().decode(errors="replace").splitlines() if each[:1].strip()
        ]
        self.end(": ".join(("the JVM of Hadoop's client has ended", *lines[-1:])))

    def _read(self, length: int) -> bytes:
        data = self._answers.read(length)
        if len(data) < length:
            raise EOFError
        return data


def _command(settings: HadoopSettings) -> list[str]:
    pyspark = find_spec("pyspark")
    assert pyspark and pyspark.origin
    home = os.environ.get("JAVA_HOME")
    class_path = os.pathsep.join((*settings.class_path, str(Path(pyspark.origin).with_name("jars") / "*")))
    return [
        *(os.path.join(home, "bin", "java") if home else "java", *_JAVA_OPTIONS, *settings.java_options),
        *("-cp", class_path, "org.codehaus.janino.SimpleCompiler", str(_SOURCE), _SOURCE.stem),
    ]


class Client:
    """For one HDFS. Safe to share between threads. Every failure is an OSError."""

    def __init__(self, settings: HadoopSettings, authority: str) -> None:
        self._settings, self._authority = settings, authority
        self._jvm: _Jvm | None = None
        self._starting = threading.Lock()
        self._has_answered = False
        self._given_up: tuple[float, str] | None = None

    def call(self, operation: str, path: str, *arguments: str | bytes) -> list[bytes]:
        uri = f"hdfs://{self._authority}{path}"
        if (given_up := self._given_up) and monotonic() < given_up[0] + REST:
            raise ConnectionAbortedError(errno.ECONNABORTED, given_up[1], uri)
        try:
            limit = PATIENCE if self._has_answered else PROBE_LIMIT
            fields = _checked(self._running().ask((operation, self._authority, path, *arguments), limit), uri)
        except ConnectionAbortedError as error:
            reason = error.strerror or str(error)
            self._has_answered, self._given_up = False, (monotonic(), reason)
            raise ConnectionAbortedError(errno.ECONNABORTED, reason, uri) from None
        except FileNotFoundError:
            self._has_answered = True
            raise
        self._has_answered = True
        return fields

    def _running(self) -> _Jvm:
        with self._starting:
            if self._jvm is None or self._jvm.ended_because:
                settings = self._settings
                jvm = _Jvm(settings)
                sites = (b"" if os.path.isfile(path) else content for path, content in settings.sites)
                conf = itertools.chain.from_iterable(settings.conf)
                request: list[str | bytes] = ["configure", settings.principal, settings.keytab, *sites, *conf]
                failure, *details = jvm.ask(request, _START_LIMIT)
                if failure:
                    jvm.end(reason := _first_line(details[0]))
                    raise ConnectionAbortedError(reason)
                self._jvm = jvm
            return self._jvm


def _checked(answer: list[bytes], uri: str) -> list[bytes]:
    failure, *fields = answer
    if not failure:
        return fields
    kinds = [each.rpartition(".")[2] for each in failure.decode().split()]
    number = next((_ERRNOS[kind] for kind in kinds if kind in _ERRNOS), errno.EIO)
    # HDFS reports a file on the way to a path as a matter of permissions.
    if number == errno.EACCES and b"is not a directory" in fields[0]:
        number = errno.ENOTDIR
    if fields[0].startswith(b"End of File Exception between"):
        raise OSError(number, "HDFS's name node closed the connection", uri)
    raise OSError(number, _first_line(fields[0]), uri)


def _first_line(message: bytes) -> str:
    """The name node adds its stack, and the client a link."""
    return message.decode().strip().partition("\n")[0].partition("; For more details")[0].rstrip(".")


def client_for(settings: HadoopSettings, authority: str) -> Client:
    with _making:
        return _client_for(settings, authority, os.getpid())


@cache
def _client_for(settings: HadoopSettings, authority: str, process: int) -> Client:
    """A forked process has none of the threads that a client needs, hence `process`."""
    return Client(settings, authority)
