"""The top-level settings, from the files and from the caller."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time

from paceline.dsl.build.parameters import Scope
from paceline.dsl.check.masters import master_fault
from paceline.dsl.check.sizes import check_executor_price
from paceline.dsl.dates import parse_date
from paceline.dsl.errors import PipelineError
from paceline.dsl.locations import absolute, existing, local_path, report_missing
from paceline.dsl.parse.tree import Copier
from paceline.dsl.pipeline import Pipeline, Settings, SparkSettings
from paceline.dsl.schema import file_keys, values
from paceline.dsl.schema.findings import Findings, Position, Positioned
from paceline.dsl.schema.sections import Section, read_section
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.templates import references, run_values, without_offsets

_PRICES = ("price-per-hour", "price-per-executor-hour")
_ARCHIVE_ENDINGS = (".tar.gz", ".tgz", ".tar", ".zip", ".jar")


def override(pipeline: Pipeline, **settings: object) -> Pipeline:
    """The pipeline with other settings, checked as those in a file are. None keeps a setting."""
    findings = Findings()
    given = {name.replace("_", "-"): value for name, value in settings.items() if value is not None}
    section = read_section(
        file_keys.SettingKeys, Copier(findings).copy(given, Position()), Position(), findings
    )
    scope = Scope(run_values(pipeline.parameters, pipeline.today), unset=frozenset(), complete=True)
    changed = with_flags(pipeline.settings, section, scope, findings)
    if "price-per-executor-hour" in given:
        check_executor_price(replace(pipeline, settings=changed), section, findings)
    if findings.faults:
        secrets = secret_values(pipeline, os.environ)
        raise PipelineError(replace(each, message=redact(each.message, secrets)) for each in findings.faults)
    return replace(
        pipeline, settings=replace(changed, deadline_given=True) if "deadline" in given else changed
    )


def with_flags(settings: Settings, section: Section, scope: Scope, findings: Findings) -> Settings:
    """Apply the keys that are also flags."""
    given = {key: section.get(key) for key in file_keys.SettingKeys.names() if section.get(key) is not None}
    if "deadline" in given:
        given["deadline"] = deadline_in(section, scope, findings)
    settings = replace(settings, **{key.replace("-", "_"): value for key, value in given.items()})
    has_price = settings.price_per_hour or settings.price_per_executor_hour
    if settings.budget and not has_price and section.damaged.isdisjoint(_PRICES):
        findings.add(
            section.place_of("budget"), f"needs {' or '.join(_PRICES)}, to turn the cost into a time"
        )
    return settings


def deadline_in(section: Section, scope: Scope, findings: Findings) -> float | time | datetime | None:
    template: float | time | datetime | str | None = section.get("deadline")
    if not isinstance(template, str):
        return template
    place = section.place_of("deadline")
    if scope.is_unsettled(template):
        return None
    for name in references(template, scope.values):
        if name not in scope.values and not scope.lacks_item(name):
            hint = findings.suggest(without_offsets(name), scope.values) or '; declare it under "parameters"'
            findings.add(place, f"unknown parameter {{{name}}}{hint}")
            return None
    text = scope.fill(template, place, findings)
    if text is None:
        return None
    # 20260131 would otherwise be read as seconds.
    if len(text) <= len("2026-01-31") and parse_date(text):
        findings.add(place, f'gives a date with no time of day; add one, as in "{template}T06:00"')
        return None
    try:
        return values.deadline(text)
    except ValueError as error:
        findings.add(place, f'gives "{text}", and {error}')
        return None


def with_session(
    settings: Settings, top: Section, spark: Section, scope: Scope, findings: Findings
) -> Settings:
    """Apply `on-event` and the `spark` block, with their templates filled."""
    words = [scope.fill(word.value, word.place, findings) or "" for word in top.items("on-event")]
    on_event = anchor_program(words, top.place_of("on-event"))
    return replace(settings, on_event=on_event, spark=spark_settings(spark, scope, findings))


def anchor_program(words: Sequence[str], place: Position) -> tuple[str, ...]:
    """A command whose program, if it is a relative path, starts at the file that names it."""
    if words and "/" in words[0] and not words[0].startswith("{"):
        return (absolute(words[0], place.folder), *words[1:])
    return tuple(words)


def spark_settings(spark: Section, scope: Scope, findings: Findings) -> SparkSettings:
    conf_dir = spark.get("conf-dir")
    if conf_dir is not None:
        conf_dir = absolute(conf_dir, spark.place_of("conf-dir").folder)
        if not os.path.isdir(conf_dir):
            report_missing("folder", conf_dir, spark.place_of("conf-dir"), findings)
    conf = spark.named("conf")
    packages = (each.strip() for listed in spark.get("packages", ()) for each in listed.split(","))
    executors, executor_range = spark.get("executors", (None, None))
    return SparkSettings(
        executors=executors,
        executor_range=executor_range,
        cores=spark.get("cores"),
        memory=spark.get("memory"),
        driver_memory=spark.get("driver-memory"),
        packages=tuple(filter(None, packages)),
        conf={key: scope.fill(each.value, each.place, findings) or "" for key, each in conf.items()},
        conf_dir=conf_dir,
        master=_master(spark, scope, findings),
        archives=tuple(_archive(each, scope, findings) for each in spark.items("archives")),
        queue_timeout=spark.get("queue-timeout"),
    )


def _master(spark: Section, scope: Scope, findings: Findings) -> str | None:
    """Empty text is no master, so that a parameter can choose between one and Ray."""
    written, place = spark.get("master", ""), spark.place_of("master")
    master = None if scope.is_unsettled(written) else scope.fill(written, place, findings)
    if master and (fault := master_fault(master)):
        findings.add(place, fault)
        return None
    return master or None


def _archive(written: Positioned[str], scope: Scope, findings: Findings) -> str:
    text = None if scope.is_unsettled(written.value) else scope.fill(written.value, written.place, findings)
    if text is None:
        return ""
    source, _, name = text.rpartition("#") if "#" in text else (text, "", "")
    name = name or os.path.basename(source)
    if not source.lower().endswith(_ARCHIVE_ENDINGS):
        findings.add(written.place, f"must end in one of {', '.join(_ARCHIVE_ENDINGS)}, before any #NAME")
    elif not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        findings.add(written.place, "needs a #NAME for its folder, of letters, digits, dots and dashes")
    elif local_path(source) is not None:
        source = existing(source, written.place, "file", os.path.isfile, findings)
    return f"{source}#{name}"
