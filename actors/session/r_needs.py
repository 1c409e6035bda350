"""Which R applications could not run on this machine, found before anything is started."""

from collections.abc import Collection, Mapping

from paceline.actors.session.spec import session_settings
from paceline.actors.spark.r.installation import NoR, find_r
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.errors import PipelineError
from paceline.dsl.invocation import env_known_ahead
from paceline.dsl.pipeline import Application, Pipeline
from paceline.system.spark_release import installed_release


def lack_of_r(pipeline: Pipeline, names: Collection[str], environ: Mapping[str, str]) -> list[str]:
    """A sentence for each thing to install, for the applications with these ids."""
    scripts = (each for each in pipeline.applications if each.kind == "r" and each.id in names)
    lacking: dict[str, str] = {}
    asked = set()
    for application in scripts:
        own = _choosing_r(pipeline, application, environ)
        for cluster in application.clusters:
            # A driver on another node looks for its own R, when the application starts.
            is_unknown = own is None or RemoteFolders(pipeline.settings).driver_label(cluster)
            question = cluster, application.cwd, repr(own)
            if question in asked or (is_unknown and installed_release().runs_r):
                continue
            asked.add(question)
            conf = session_settings(pipeline.on_cluster(cluster)).conf
            try:
                find_r(conf, {**environ, **(own or {})}, application.cwd)
            except NoR as error:
                lacking.setdefault(str(error), application.entry)
    return [f'"{name}" is an R script. {reason}' for reason, name in lacking.items()]


def _choosing_r(
    pipeline: Pipeline, application: Application, environ: Mapping[str, str]
) -> Mapping[str, str] | None:
    """Its own variables, if some choose its R. None if only its turn will tell them."""
    if not any(name.endswith(("PATH", "HOME")) or name.startswith("R_") for name in application.env):
        return {}
    try:
        return env_known_ahead(pipeline, application, environ)
    except PipelineError:  # a variable that is not set has an error of its own
        return None
