"""Starts the session that `paceline up` leaves warm."""

import os
from collections.abc import Callable
from pathlib import Path

from paceline.actors.cluster.jobs import ray_address
from paceline.actors.session import warm
from paceline.actors.session.java import java_environment
from paceline.actors.session.spec import session_settings, shares_spark
from paceline.api.functions import fetch_graalpy
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import secret_values
from paceline.store.backends.s3.settings import s3_secrets
from paceline.store.state import prepare_state


def warm_up(
    pipeline: Pipeline, state: Path, *, address: str | None, idle: float, tell: Callable[[str], None]
) -> warm.WarmSession:
    """A warm session that suits the pipeline is kept; any other is replaced."""
    if pipeline.settings.clusters:
        raise PipelineError(
            'a pipeline with "clusters" starts a session on each for every run, and none is kept warm'
        )
    environ = dict(os.environ)
    spark, address = session_settings(pipeline), ray_address(address)
    with warm.lease(state, spark, address) as found:
        if isinstance(found, warm.WarmSession) and found.spec.idle == idle:
            return found
    java = java_environment(environ)
    fetch_graalpy(pipeline, lambda _kind, text: tell(text))
    warm.take_down(state)
    prepare_state(state)
    secrets = secret_values(pipeline, environ) | s3_secrets(pipeline, environ)
    scripts = {each.path for each in pipeline.applications if each.kind == "python" and shares_spark(each)}
    uses_mllib = any(b"pyspark.ml" in Path(script).read_bytes() for script in scripts)
    spec = warm.WarmSpec(state, pipeline.folder, address, idle, spark, environ, secrets, uses_mllib)
    return warm.bring_up(spec, java, tell)
