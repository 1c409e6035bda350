"""Pipeline files and dicts to a `Pipeline`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

from paceline.dsl.build.applications import build_application
from paceline.dsl.build.fan_out import FanOut
from paceline.dsl.build.parameters import Scope, resolve_parameters
from paceline.dsl.build.ports import Ports, read_ports
from paceline.dsl.build.sampling import check_sampling
from paceline.dsl.build.settings import with_flags, with_session
from paceline.dsl.check.memory_ports import check_memory_ports
from paceline.dsl.check.overlaps import Outputs
from paceline.dsl.check.sizes import check_executor_price, check_sizes
from paceline.dsl.check.wiring import Ancestry, check_wiring, dependency_order
from paceline.dsl.clusters.block import read_clusters
from paceline.dsl.clusters.crossings import check_crossings
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.clusters.transfers import with_transfers
from paceline.dsl.deadline import zone_of
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.inspect.imports import AppUse, app_use
from paceline.dsl.parse.merging import Merged, merge
from paceline.dsl.parse.reading import Document, read_source
from paceline.dsl.pipeline import Application, Pipeline, Settings, Source
from paceline.dsl.repeating import with_enclosed_writers
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.selection import select
from paceline.dsl.shared_outputs import taking_turns, unawaited_writers
from paceline.dsl.templates import run_values

STATE_FOLDER_NAME = ".paceline"


def load(
    *sources: str | os.PathLike[str] | Mapping[str, Any],
    parameters: Mapping[str, object] | None = None,
    today: date | None = None,
    check_inputs: bool = True,
    require_jars: bool = True,
    only: Sequence[str] = (),
) -> Pipeline:
    """Merge pipeline files and dicts, in order. Raises `PipelineError` with every fault.

    `parameters` set those that the sources declare. `today` fixes `{today}`. With `check_inputs` false,
    direct inputs need not exist. With `require_jars` false, JARs need not be built yet, and the pipeline
    can be drawn and planned, but not run. With `only`, as given to `run`, the inputs of the
    applications that it leaves out need not exist.
    """
    files = PipelineFiles(sources, today=today, require_jars=require_jars)
    return files.pipeline(parameters or {}, check_inputs=check_inputs, only=only)


class PipelineFiles:
    """Read and merged once, however many pipelines are made of them."""

    def __init__(
        self, sources: Sequence[object], *, today: date | None = None, require_jars: bool = True
    ) -> None:
        self._findings = Findings(jars_required=require_jars)
        self._sources, documents = _read_all(sources, self._findings)
        self._merged = merge(documents, self._findings)
        for each in self._merged.top.items("todo"):
            self._findings.add(each.place, each.value)
        self._first_folder = documents[0].place.folder if documents else ""
        self._use = cache(app_use)  # Many applications may name one script.
        today = today or datetime.now(zone_of(Settings(timezone=self._merged.top.get("timezone"))))
        self.today = date(today.year, today.month, today.day)
        self.parameter_names = tuple(self._merged.top.named("parameters"))

    def following_today(self, values: Mapping[str, str]) -> frozenset[str]:
        """The parameters whose final value is their default, and would differ on another date."""
        found: set[str] = set()
        for name in self.parameter_names * 2:  # one may rest on a later one
            others = {each: values[each] for each in values.keys() - found - {name}}
            now, later = (
                resolve_parameters(self._merged.top, others, today, Findings()).get(name)
                for today in (self.today, self.today + timedelta(days=400))
            )
            if values[name] == now != later:
                found.add(name)
        return frozenset(found)

    def default_of(self, name: str, values: Mapping[str, str]) -> str | None:
        """What a parameter would be if only the others were given."""
        others = {each: value for each, value in values.items() if each != name}
        return resolve_parameters(self._merged.top, others, self.today, Findings()).get(name)

    def pipeline(
        self, parameters: Mapping[str, object], *, check_inputs: bool, only: Sequence[str] = ()
    ) -> Pipeline:
        return with_transfers(self.as_written(parameters, check_inputs=check_inputs, only=only))

    def as_written(
        self, parameters: Mapping[str, object], *, check_inputs: bool, only: Sequence[str] = ()
    ) -> Pipeline:
        """Without the transfers between clusters."""
        findings, merged, remembered, today = (
            deepcopy(self._findings),
            self._merged,
            self._sources,
            self.today,
        )
        resolved = resolve_parameters(merged.top, parameters, today, findings)
        scope = Scope(
            run_values(resolved, today),
            unset=frozenset(merged.top.named("parameters").keys() - resolved.keys()),
            complete="parameters" not in merged.top.damaged,
        )
        settings = with_flags(Settings(), merged.top, scope, findings)
        settings = with_session(settings, merged.top, merged.spark, scope, findings)
        settings = replace(settings, clusters=read_clusters(merged.clusters, merged.spark, scope, findings))

        fan_out = FanOut(merged, scope, findings)
        ports = {
            each.id: read_ports(each, merged.configuration[each.entry], fan_out, findings)
            for each in fan_out.instances
        }
        applications = _build_applications(merged, fan_out, ports, self._use, findings)
        upstream = check_wiring(ports, merged.applications, findings)
        check_memory_ports(applications, ports, findings)
        check_sampling(applications, ports, findings)
        order = dependency_order(upstream, findings)
        files = [source for source in remembered if isinstance(source, str)]
        pipeline = Pipeline(
            applications=tuple(applications[name] for name in order if name in applications),
            settings=settings,
            parameters=resolved,
            today=today,
            folder=os.path.dirname(files[0]) if files else self._first_folder,
            sources=tuple(remembered),
            given_parameters=frozenset(parameters),
            unbuilt_jars=tuple(dict.fromkeys(findings.unbuilt_jars)),
        )

        check_sizes(pipeline, merged, findings)
        check_executor_price(pipeline, merged.top, findings)
        check_crossings(pipeline, ports, findings)
        outputs = Outputs(ports, findings, on_other_hosts=RemoteFolders(pipeline.settings).holds)
        outputs.check_writers()
        outputs.check_names(pipeline)
        outputs.protect(_own_files(pipeline, files))
        outputs.keep_out_of(os.path.join(pipeline.folder, STATE_FOLDER_NAME))
        outputs.check_inputs(
            ports, Ancestry(order, upstream), _needing_inputs(pipeline, only) if check_inputs else ()
        )
        if findings.faults:
            raise PipelineError(_presentable(findings.faults, pipeline))
        for reader, shared, writer in unawaited_writers(pipeline):
            message = (
                f'"{reader.id}" reads {shared.output.location}, which "{writer}" may write before or after '
                f'that; to see its rows, add "after": ["{pipeline.by_id[writer].copy_of or writer}"]'
            )
            findings.warn(ports[reader.id].inputs[0].place, message)
        return replace(
            with_enclosed_writers(taking_turns(pipeline)),
            warnings=tuple(map(str, _presentable(findings.warnings, pipeline))),
        )


def _needing_inputs(pipeline: Pipeline, only: Sequence[str]) -> frozenset[str]:
    try:
        return select(pipeline, only)
    except PipelineError:  # the run reports an id that is unknown, and the files may have faults of their own
        return frozenset()


def _read_all(sources: Sequence[object], findings: Findings) -> tuple[list[Source], list[Document]]:
    """Stops at sources that cannot be parsed: what seems missing from the rest may well be in them."""
    if not sources:
        raise PipelineError("no pipeline file was given")
    remembered: list[Source] = []
    documents: list[Document] = []
    for source in sources:
        try:
            kept, found = read_source(source, findings)
        except PipelineError as error:
            findings.faults += error.faults
        else:
            remembered.append(kept)
            documents += found
    if len(remembered) < len(sources):
        raise PipelineError(findings.faults)
    return remembered, documents


def _build_applications(
    merged: Merged,
    fan_out: FanOut,
    ports: Mapping[str, Ports],
    use: Callable[..., AppUse],
    findings: Findings,
) -> dict[str, Application]:
    if not ports and not findings.faults:
        message = 'nothing to run: an application runs only if it has an entry in "configuration"'
        findings.add(Position(merged.top.place.file), message)
    applications = {}
    for each in fan_out.instances:
        if own := merged.applications.get(each.entry):
            applications[each.id] = build_application(
                each, own, merged.defaults, merged.clusters, ports[each.id], use, findings
            )
        else:
            hint = findings.suggest(each.entry, merged.applications)
            place = merged.configuration[each.entry].place
            findings.add(place, f'"{each.entry}" is not in spark-applications{hint}')
    return applications


def _own_files(pipeline: Pipeline, files: Sequence[str]) -> Iterator[tuple[str, str]]:
    yield from (("the pipeline file", file) for file in files)
    yield "the state folder", os.path.join(pipeline.folder, STATE_FOLDER_NAME)
    for spark in pipeline.settings.spark_blocks:
        yield from [("Spark's conf-dir", spark.conf_dir)] if spark.conf_dir else []
        yield from (("an archive for Spark", path) for path in spark.local_archives)
    for each in pipeline.applications:
        needed = [
            ("the JAR" if each.kind == "jar" else "the script", each.path),
            *(("the program", word) for word in each.args[:1] if each.kind == "command" and word[0] == "/"),
            *(("a jars entry", path) for path in each.jars),
            ("the python", each.python),
            ("the conf-dir", each.spark.conf_dir if each.spark else None),
            ("the working folder", each.cwd),
            *(("a py-files entry", path) for path in each.py_files),
            *(("an added file", added.path) for added in each.files),
        ]
        yield from ((f'{noun} of "{each.id}"', path) for noun, path in needed if path)


def _presentable(faults: Sequence[Fault], pipeline: Pipeline) -> list[Fault]:
    """Without secrets, and without the repeats that a fault in `defaults` makes."""
    secrets = secret_values(pipeline, os.environ) if faults else ()
    return [replace(fault, message=redact(fault.message, secrets)) for fault in dict.fromkeys(faults)]
