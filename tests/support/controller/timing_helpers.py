"""Small pipelines and histories for the tests of estimation."""

from datetime import date

from paceline.controller.estimation.estimator import estimate
from paceline.controller.estimation.settings import setting_of
from paceline.controller.timing import Conditions, History, Observation
from paceline.dsl.pipeline import Application, Pipeline, Settings


def application(name="a", levels=(), **keys):
    count = max(1, len(levels))
    value = tuple((level / count) ** 0.5 for level in range(1, count + 1))
    return Application(name, f"/{name}.py", "/", levels=tuple(levels), value=value, **keys)


def pipeline_of(*applications, **settings):
    return Pipeline(applications, Settings(**settings), {}, date(2026, 1, 31), "/", ())


def observed(app, level, seconds, run, **fields):
    fields = {"code": "v1", "cores": 2, "recorded_at": 0.0, **fields}
    return Observation(
        app.id, level=level, setting=setting_of(app, level), seconds=seconds, run=str(run), **fields
    )


def timings_of(
    app, observations=(), *, others=(), slots=2, margin=None, code="v1", size=None, cores=2, warm=True
):
    """`others` come before `app` in the pipeline."""
    now = Conditions({app.id: code}, {} if size is None else {app.id: size}, cores, warm)
    return estimate(pipeline_of(*others, app, margin=margin), History(tuple(observations)), now, slots)[
        app.id
    ]
