"""Where a range of executors, times by size and a price for executors can be used."""

from paceline.dsl.inspect.conf_dir import spark_defaults
from paceline.dsl.parse.merging import Merged
from paceline.dsl.pipeline import Application, Pipeline
from paceline.dsl.schema.findings import Findings
from paceline.dsl.schema.sections import Section

_DYNAMIC = "spark.dynamicAllocation.enabled"


def check_sizes(pipeline: Pipeline, merged: Merged, findings: Findings) -> None:
    settings, place = pipeline.settings, merged.spark.place_of("executors")
    if settings.spark.executor_range and (fault := _why_fixed(pipeline)):
        findings.add(place, fault)
    for name, cluster in settings.clusters.items():
        if cluster.spark.executor_range and not settings.spark.executor_range:
            own = merged.clusters[name].get("spark")
            findings.add(own.place_of("executors"), "must be one number: a named cluster keeps its size")
    for application in pipeline.applications:
        keys = merged.applications[application.entry].inheriting(merged.defaults)
        if application.spark and application.spark.executor_range:
            findings.add(
                keys.get("spark").place_of("executors"),
                "must be one number: an isolated application keeps its size. Only the top-level `spark` "
                "block takes a range",
            )
        if not application.size_times or "executors" in merged.spark.damaged:
            continue
        stated = keys.place_of(next(key for key in ("samples", "average", "worst") if keys.get(key)))
        if not _shares_spark(application):
            message = f'"{application.id}" is not in the shared session, so its times cannot go by its size'
            findings.add(stated, message)
        elif not settings.spark.executors:
            findings.add(stated, "gives times by the number of executors, so `spark` must give `executors`")


def check_executor_price(pipeline: Pipeline, top: Section, findings: Findings) -> None:
    """A cost that left out some executors would be too low, in silence."""
    isolated = next((each.id for each in pipeline.applications if each.isolated), None)
    if pipeline.settings.price_per_executor_hour and (isolated or pipeline.settings.clusters):
        others = f'"{isolated}" is isolated, and has' if isolated else "named clusters have"
        findings.add(
            top.place_of("price-per-executor-hour"),
            f"counts the executors of one shared session, but {others} others; use price-per-hour",
        )


def _why_fixed(pipeline: Pipeline) -> str | None:
    spark = pipeline.settings.spark
    if pipeline.settings.clusters:
        return "must be one number where `clusters` are named: a named cluster keeps its size"
    if spark.master and not spark.is_remote:
        return "cannot be a range on a local master, which has no executors to add"
    if {**spark_defaults(spark.conf_dir), **spark.conf}.get(_DYNAMIC, "").lower() == "true":
        return f"is a range, so Paceline adds and removes executors itself; set {_DYNAMIC} to false"
    if pipeline.applications and not any(map(_shares_spark, pipeline.applications)):
        return (
            "is a range, but no application uses the shared session, and an isolated one keeps its size; "
            'a JAR can join the session with "isolated": false'
        )
    return None


def _shares_spark(application: Application) -> bool:
    return application.uses_spark and not application.isolated
