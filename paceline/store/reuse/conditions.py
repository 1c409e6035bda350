"""What is known of a coming run, in the terms in which times are recorded."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from functools import cache, partial

from paceline.controller.timing import Conditions
from paceline.dsl.pipeline import Application, DirectInput, Pipeline, SparkSettings
from paceline.dsl.secrets import looks_secret, redact, secret_values
from paceline.dsl.templates import item_values
from paceline.store.backends.base import StoragePath
from paceline.store.backends.registry import Storages
from paceline.store.reuse.code import code_files, command_files, content_digest, jar_files
from paceline.store.state import digest


def conditions_of(pipeline: Pipeline, *, cores: int | None, warm: bool = False) -> Conditions:
    """An application with no direct input that can be measured, itself or upstream, has no `input_bytes`."""
    secrets = secret_values(pipeline, {})
    digest_of = cache(content_digest)
    # Many applications may name one script, and to find its modules is to read and parse them.
    scripts: dict[Hashable, list[str]] = {}

    def files_of(application: Application) -> list[str]:
        key = application.kind, application.path, application.cwd, application.py_files
        if key not in scripts:
            scripts[key] = code_files(application)
        return scripts[key]

    code_of = partial(_code, pipeline, secrets=secrets, digest_of=digest_of, files_of=files_of)
    one_day = {each.plain_id: each for each in pipeline.applications}
    codes = {name: code_of(each) for name, each in one_day.items()}
    code = {each.id: codes[each.plain_id] for each in pipeline.applications}
    one_copy = {each.copy_of: each for each in pipeline.applications if each.copy_of}
    common = {name: code_of(each, with_item=False) for name, each in one_copy.items()}
    common_code = {each.id: common[each.copy_of] for each in pipeline.applications if each.copy_of}
    storages = Storages.of(pipeline, os.environ)
    size_of = cache(_size)
    reached: dict[str, frozenset[StoragePath]] = {}
    input_bytes = {}
    for application in pipeline.applications:
        direct = (storages.named_by(port) for port in application.inputs if isinstance(port, DirectInput))
        above = (reached[each] for each in application.plain_upstream.values())
        reached[application.id] = frozenset(filter(None, direct)).union(*above)
        sizes = [size for size in map(size_of, reached[application.id]) if size is not None]
        if sizes:
            input_bytes[application.id] = sum(sizes)
    return Conditions(code=code, input_bytes=input_bytes, cores=cores, warm=warm, common_code=common_code)


def without_late_sizes(conditions: Conditions, pipeline: Pipeline, awaited: Collection[str]) -> Conditions:
    """The size of an input that has yet to arrive is unknown, also to all that follows from it."""
    unknown = set(awaited)
    for application in pipeline.applications:
        if not unknown.isdisjoint(application.upstream):
            unknown.add(application.id)
    known = {name: size for name, size in conditions.input_bytes.items() if name not in unknown}
    return replace(conditions, input_bytes=known)


def _code(
    pipeline: Pipeline,
    application: Application,
    secrets: frozenset[str],
    digest_of: Callable[[str], str],
    files_of: Callable[[Application], list[str]],
    *,
    with_item: bool = True,
) -> str:
    """Holds no path, so that times survive a move of the project, and no secret."""
    levels = range(1, application.level_count + 1)
    files = [
        *files_of(application),
        *(file.path for file in application.files if file.render),
        *{path for level in levels for path in command_files(pipeline, application, level)},
    ]
    contents = sorted((os.path.basename(path), digest_of(path)) for path in files)
    args = [redact(arg, secrets) for arg in application.args]
    if application.kind == "command":
        args[0] = os.path.basename(args[0])
    parts: list[object] = [
        contents,
        args,
        [_public(each, secrets) for each in (application.env, application.conf)],
    ]
    # Added only where they apply, so that the recorded times of a plain script still count.
    if application.isolated:
        spark = application.spark or SparkSettings()
        size = spark.executors, spark.cores, spark.memory, spark.driver_memory
        parts += [
            [digest_of(path) for path in jar_files(application)],
            application.main_class,
            os.path.basename(application.python or ""),
            (*size, spark.packages, {}, spark.conf_dir and digest_of(spark.conf_dir)),
            _public(spark.conf, secrets),
            *filter(None, [spark.master]),
        ]
    elif application.kind == "jar":
        parts += [[digest_of(path) for path in jar_files(application)], application.main_class]
    if application.item is not None and with_item:
        parts.append(_public(item_values(application.item), secrets))
    if application.cpus or application.gpus:
        parts.append((application.cpus, application.gpus))
    # A share that goes with the level is learned as its setting. A fixed one counts as a part of the script.
    fixed = {each.port: len(set(each.shares)) == 1 and each.shares[0] for each in application.sampling}
    if sampled := {port: share for port, share in fixed.items() if share != 1}:
        parts.append(sampled)
    return digest(repr(tuple(parts)))


def _public(values: Mapping[str, object], secrets: frozenset[str]) -> list[tuple[str, str]]:
    return sorted(
        (name, redact(str(each), secrets)) for name, each in values.items() if not looks_secret(name)
    )


def _size(path: StoragePath) -> int | None:
    try:
        files = path.input_listing()
    except OSError:
        return None
    return None if files is None else sum(size for size, _ in files.values())
