"""The measured times of past runs, in `history.msgpack` in the state folder.

The file is a stream of msgpack values, so that the records before a damaged spot can still be read.
Writers take a lock and replace it whole; readers need no lock.
"""

import hashlib
import json
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from paceline.controller.timing import Conditions, History, Observation, StartUp
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.store.history_owners import migrated, owned_by
from paceline.store.history_shapes import shape_from, with_latest_shapes
from paceline.store.packing import build, exclusively, pack, require_version, unpack_each, write_atomically
from paceline.store.state import make_private

HISTORY_VERSION = 2
_FORMAT = "paceline-history"
_FILE = "history.msgpack"

_LATEST = 24
_OLDER_SETTINGS = 128
_OLDER_CONDITIONS = 16
_APPLICATIONS = 20_000
_START_UPS = 20
_LOCK_SECONDS = 60

_log = logging.getLogger(__name__)


def read_history(state: Path) -> History:
    """Writes nothing. Of a damaged file, gives what can be read, with a warning."""
    path = state / _FILE
    history, whole = _decode(_read(path), path)
    if not whole:
        _log.warning(
            "%s is damaged; going on with the %d times that can be read", path, len(history.observations)
        )
    return history


def history_of(pipeline: Pipeline, state: Path, conditions: Conditions) -> History:
    """As `read_history`, without the times of other pipelines."""
    return owned_by(read_history(state), pipeline, state, conditions)


def add_to_history(state: Path, observations: Sequence[Observation], *started: StartUp | None) -> None:
    """Adds all or nothing. It rewrites the file, so give it a run's observations together.

    A damaged file is first copied aside. Raises OSError if the folder cannot be written.
    """
    if not observations and not any(started):
        return
    path = state / _FILE
    make_private(state)
    with exclusively(state / "history.lock", _LOCK_SECONDS):
        content = _read(path)
        history, whole = _decode(content, path)
        if content is not None and not whole:
            aside = state / f"history.damaged-{hashlib.sha256(content).hexdigest()[:12]}"
            write_atomically(aside, content)
            _log.warning("%s was damaged; a copy is kept as %s", path, aside)
        start_ups = (*history.start_ups, *filter(None, started))
        added = map(_storable, observations)
        write_atomically(path, _encode(_bounded([*history.observations, *added], start_ups)))


def _storable(each: Observation) -> Observation:
    """A metric that is not a finite number tells nothing of a level's worth."""
    metrics = {name: float(value) for name, value in each.metrics.items() if math.isfinite(value)}
    return replace(each, metrics=metrics)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise PipelineError([Fault(f"cannot read the history: {error.strerror}", str(path))]) from error


def _encode(history: History) -> bytes:
    records = [("observation", vars(each)) for each in history.observations]
    records += [("start-up", vars(each)) for each in history.start_ups]
    header = {"format": _FORMAT, "version": HISTORY_VERSION, "records": len(records)}
    return b"".join(map(pack, [header, *records]))


def _decode(content: bytes | None, path: Path) -> tuple[History, bool]:
    """The sound records, and whether they are all that was written."""
    if content is None:
        return History(), True
    values = list(unpack_each(content))
    match values[0][0] if values else None:
        case {"format": name, "version": int(version), **header} if name == _FORMAT:
            require_version(path, version, HISTORY_VERSION)
        case _:
            return History(), False
    records = [_record(value) for value, _ in values[1:] if not _is_of_unknown_kind(value)]
    observations = tuple(record for record in records if isinstance(record, Observation))
    start_ups = tuple(record for record in records if isinstance(record, StartUp))
    is_complete = values[-1][1] == len(content) and len(values) - 1 == header.get("records")
    history = History(observations, start_ups)
    return (migrated(history, path.parent) if version == 1 else history), is_complete and all(records)


def _is_of_unknown_kind(value: Any) -> bool:
    match value:
        case (str(kind), dict(), *_):
            return kind not in ("observation", "start-up")
    return False


def _record(value: Any) -> Observation | StartUp | None:
    """None for anything that would trip the estimator."""
    try:
        kind, fields, *_ = value
        if kind == "observation":
            observation = build(Observation, fields | {"shape": shape_from(fields.get("shape"))})
            return observation if _is_valid(observation) else None
        start_up = build(StartUp, fields)
        is_valid = _is_time(start_up) and type(start_up.warm) is bool and type(start_up.cluster) is str
        return start_up if kind == "start-up" and is_valid else None
    except (TypeError, ValueError, AttributeError, RecursionError):
        return None


def _is_time(record: Observation | StartUp) -> bool:
    return 0 <= record.seconds < 1e9 and 0 <= record.recorded_at < 1e12


def _is_valid(each: Observation) -> bool:
    return (
        type(each.application) is type(each.code) is type(each.run) is str
        and type(each.owner) is type(each.copy_of) is type(each.common_code) is type(each.cluster) is str
        and "\0" not in each.owner
        and type(each.level) is type(each.cores) is int
        and type(each.finished) is bool
        and each.level >= 1
        and _is_time(each)
        and _is_json(each.setting)
        and 0 <= each.concurrency < 1e6
        and (each.input_bytes is None or 0 <= each.input_bytes < 1e20)
        and set(map(type, each.upstream_levels.values())) <= {int}
        and all(map(math.isfinite, each.metrics.values()))
        and (each.executors is None or 0 < each.executors < 1e9)
        and type(each.executor_cores) is int
        and type(each.functions) is str
        and (each.ending is None or 0 <= each.ending < 1e9)
    )


@lru_cache(maxsize=4096)
def _is_json(text: str) -> bool:
    json.loads(text)
    return isinstance(text, str)


def _bounded(observations: Sequence[Observation], start_ups: Sequence[StartUp]) -> History:
    by_application: defaultdict[Hashable, dict[int, Observation]] = defaultdict(dict)
    for index in reversed(range(len(observations))):
        each = observations[index]
        by_application[each.owner, each.application, each.cluster][index] = each
    kept = [index for own in list(by_application.values())[:_APPLICATIONS] for index in _worth_keeping(own)]
    later: Counter[Hashable] = Counter()
    latest_start_ups = []
    for start_up in reversed(start_ups):
        later[start_up.warm, start_up.cluster] += 1
        if later[start_up.warm, start_up.cluster] <= _START_UPS:
            latest_start_ups.append(start_up)
    return History(
        with_latest_shapes([observations[index] for index in sorted(kept)]), tuple(reversed(latest_start_ups))
    )


def _worth_keeping(newest_first: Mapping[int, Observation]) -> set[int]:
    """The latest of one application's observations, and older ones that alone tell of something."""

    def newest_of_each(kind: Callable[[Observation], Hashable], most: int) -> list[int]:
        newest: dict[Hashable, int] = {}
        for index, observation in newest_first.items():
            newest.setdefault(kind(observation), index)
        return [index for index in newest.values() if index not in kept][:most]

    kept = set(list(newest_first)[:_LATEST])
    kept.update(newest_of_each(lambda each: (each.setting, each.finished), _OLDER_SETTINGS))
    kept.update(
        newest_of_each(lambda each: (each.setting, each.finished, each.cores, each.code), _OLDER_CONDITIONS)
    )
    return kept
