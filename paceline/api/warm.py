"""Starts the session that `paceline up` leaves warm."""

import os
from pathlib import Path

from paceline.actors.run import launch
from paceline.actors.session import warm
from paceline.actors.session.java import java_environment
from paceline.actors.session.spec import session_settings
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import secret_values
from paceline.store.state import prepare_state


def warm_up(pipeline: Pipeline, state: Path, *, address: str | None, idle: float) -> warm.WarmSession:
    """A warm session that suits the pipeline is kept; any other is replaced."""
    environ = dict(os.environ)
    spark, address = session_settings(pipeline), launch.ray_address(address)
    with warm.lease(state) as kept:
        if kept and not kept.mismatch(spark, address) and kept.order.idle == idle:
            return kept
    java = java_environment(environ)
    warm.take_down(state)
    prepare_state(state)
    order = warm.WarmSpec(
        state, pipeline.folder, address, idle, spark, environ, secret_values(pipeline, environ)
    )
    workdir = launch.make_workdir()
    admission = {} if address else launch.embedded_environment(workdir)
    return warm.bring_up(order, workdir, {**launch.helper_environment(environ), **java, **admission})
