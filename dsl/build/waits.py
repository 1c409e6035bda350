"""The `wait`, `marker` and `quiet-for` of an input."""

import posixpath

from paceline.dsl.locations import absolute, is_glob, is_reachable, is_uri
from paceline.dsl.pipeline import DirectInput, Wait
from paceline.dsl.schema.file_keys import InputKeys
from paceline.dsl.schema.findings import Findings, Position


def wait_of(
    keys: InputKeys, port: DirectInput, marker: str | None, place: Position, findings: Findings
) -> Wait | None:
    """`marker` is filled already."""
    if problem := _problem_with(keys, port, marker):
        findings.add(place, problem)
    if problem or not keys.wait:
        return None
    if marker and "/" in marker and not is_uri(marker):
        marker = absolute(marker, place.folder)
    limit = None if keys.wait is True else keys.wait
    return Wait(limit, marker) if keys.quiet_for is None else Wait(limit, marker, keys.quiet_for)


def _problem_with(keys: InputKeys, port: DirectInput, marker: str | None) -> str | None:
    if keys.wait is None and (marker or keys.quiet_for is not None):
        return f'"{"marker" if marker else "quiet-for"}" needs "wait": true, or a duration'
    if not keys.wait:
        return None
    if marker and keys.quiet_for is not None:
        return '"quiet-for" is for an input with no "marker"; give one of them'
    if marker and "/" in marker:
        return None if is_reachable(marker) else "a marker must be a local, HDFS or S3 path"
    if port.kind == "table" or not port.check:
        return 'Paceline cannot see this input arrive; give "marker" the path of a local, HDFS or S3 file'
    if marker and is_glob(posixpath.dirname(port.location)):
        return f'this glob has no one folder to hold {marker}; give "marker" a path, with a /'
    return None
