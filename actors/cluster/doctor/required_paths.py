"""The local paths of a pipeline that other hosts will read or write. Imports no Ray."""

import os
from collections.abc import Iterator, Mapping

from paceline.actors.session.spec import HADOOP_FOLDER, Needs, master_of, session_settings
from paceline.dsl import locations
from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Pipeline


def needs_on_ray(pipeline: Pipeline, selected: frozenset[str], state: str | None) -> Needs:
    """An application that has a master uses no other node of Ray's."""
    on_ray = frozenset(name for name in selected if not master_of(pipeline, pipeline.by_id[name]))
    return needs_of(pipeline, selected, state, among=on_ray)


def needs_of(
    pipeline: Pipeline,
    selected: frozenset[str],
    state: str | None,
    among: frozenset[str] | None = None,
    *,
    commands_too: bool = False,
) -> Needs:
    """Of the `selected` applications, which may run, or only of those `among` them."""
    needs = Needs()
    conf = session_settings(pipeline).conf
    for application in pipeline.applications:
        if application.id not in (selected if among is None else among):
            continue
        if _stays_on_the_head(application) and not commands_too:
            continue
        for output in application.outputs:
            if output.checkpoint and state:
                needs.folders.setdefault(state, f"where mem:{output.location} is checkpointed (see --state)")
        own_conf = {**conf, **(application.spark.conf if application.spark else {})}
        for port, is_written in _ports(pipeline, application, selected):
            if isinstance(port, DirectInput) and port.wait and port.kind == "path":
                continue  # it may be absent, or growing
            if port.kind == "table":
                if warehouse := _local_warehouse(port.location, own_conf, pipeline.folder):
                    needs.folders.setdefault(warehouse, f"the warehouse of table:{port.location}")
            elif port.kind == "path" and port.check and (path := locations.local_path(port.location)):
                _add_path(needs, path, is_written)
    return needs


def _stays_on_the_head(application: Application) -> bool:
    return application.kind == "command" and not (application.cpus or application.gpus)


def _ports(
    pipeline: Pipeline, application: Application, selected: frozenset[str]
) -> Iterator[tuple[DirectInput | Output, bool]]:
    """Each port, and whether this run may write it."""
    for port in application.inputs:
        yield pipeline.source_of(port), isinstance(port, Edge) and port.producer in selected
    for output in application.outputs:
        yield output, True


def _add_path(needs: Needs, path: str, is_written: bool) -> None:
    if is_written:
        # Staging lies beside what a link points to, and consumers are given the path as it was named.
        for each in (os.path.realpath(path), *([] if os.path.islink(path) else [path])):
            folder = each if os.path.ismount(each) else os.path.dirname(each)
            needs.folders.setdefault(folder, f"where {path} is written")
    elif path not in needs.inputs:
        needs.inputs.append(path)


def _local_warehouse(table: str, conf: Mapping[str, str], folder: str) -> str | None:
    named = table.partition(".")[0]
    catalog = named if f"spark.sql.catalog.{named}" in conf else conf.get("spark.sql.defaultCatalog")
    is_built_in = catalog in (None, "spark_catalog")
    location = conf.get(
        "spark.sql.warehouse.dir" if is_built_in else f"spark.sql.catalog.{catalog}.warehouse"
    )
    if location and HADOOP_FOLDER in conf and not locations.is_uri(location):
        return None  # it is on YARN's default file system
    path = location and locations.local_path(location)
    return locations.absolute(path, folder) if path else None
