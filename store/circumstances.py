"""What is known of a coming run, in the terms in which times are recorded."""

import os
from functools import cache
from pathlib import Path

from paceline.controller.timing import Circumstances
from paceline.dsl.graph import Application, DirectInput, Pipeline
from paceline.dsl.secrets import looks_secret, redact, secret_values
from paceline.store import storage
from paceline.store.code import code_files, content_digest
from paceline.store.state import digest


def circumstances_of(pipeline: Pipeline, *, cores: int | None, warm: bool = False) -> Circumstances:
    """An application with no direct input that can be measured, itself or upstream, has no `input_bytes`."""
    secrets = secret_values(pipeline, {})
    code = {application.id: _code(application, secrets) for application in pipeline.applications}
    size_of = cache(_size)
    reached: dict[str, frozenset[Path]] = {}
    input_bytes = {}
    for application in pipeline.applications:
        direct = (storage.local_path(port) for port in application.inputs if isinstance(port, DirectInput))
        above = (reached[each] for each in application.upstream)
        reached[application.id] = frozenset(filter(None, direct)).union(*above)
        sizes = [size for size in map(size_of, reached[application.id]) if size is not None]
        if sizes:
            input_bytes[application.id] = sum(sizes)
    return Circumstances(code=code, input_bytes=input_bytes, cores=cores, warm=warm)


def _code(application: Application, secrets: frozenset[str]) -> str:
    """Holds no path, so that times survive a move of the project, and no secret."""
    files = [*code_files(application), *(file.path for file in application.files if file.render)]
    contents = sorted((os.path.basename(path), content_digest(path)) for path in files)
    settings = [
        sorted((name, redact(str(value), secrets)) for name, value in each.items() if not looks_secret(name))
        for each in (application.env, application.conf)
    ]
    return digest(repr((contents, [redact(arg, secrets) for arg in application.args], settings)))


def _size(path: Path) -> int | None:
    try:
        files = storage.input_listing(path)
    except OSError:
        return None
    return None if files is None else sum(size for size, _ in files.values())
