"""The commands that look ahead: `plan` and `simulate`."""

import atexit
import gc
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.cli import options as o
from paceline.cli.settings import Settings, with_settings

if TYPE_CHECKING:
    from paceline.api.planning.plan_document import Plan
    from paceline.dsl.pipeline import Pipeline

Actual = Annotated[
    str, typer.Option("--actual", metavar="average|worst", help="The time that every application takes.")
]
NoProgress = Annotated[
    bool, typer.Option("--no-progress", help="Learn of a slow application only as its time passes.")
]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Also write the plan as one HTML page.")
]


@with_settings()
def plan(
    files: o.Files,
    settings: Settings,
    set_values: o.SetValues = None,
    over: o.Over = None,
    in_order: o.InOrder = False,
    only: o.Only = None,
    force: o.Force = False,
    overwrite: o.Overwrite = False,
    html: Html = None,
    now: o.Now = None,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Say what a run would do, and whether its deadline can be promised. Starts nothing."""
    gc.set_threshold(100_000)  # A long backfill makes many objects and little garbage.
    atexit.register(gc.freeze)  # Python would go over them all several times as it exits.
    from paceline.api.planning import plan as planning

    pipeline = _load(files, set_values, now, settings, over, in_order, only or ())
    found = planning.plan(
        pipeline, now=now, state=state, force=force, only=only or (), address=address, overwrite=overwrite
    )
    if html:
        from paceline.report.page import write_page
        from paceline.report.planned import report_of_plan

        write_page(report_of_plan(pipeline, found, now=now, state=state, only=only or ()), html)
    return show_plan(found, as_json)


def show_plan(found: "Plan", as_json: bool) -> int:
    from paceline.cli.views.plan import print_plan
    from paceline.cli.views.tables import table_console

    if as_json:
        o.print_json(found.to_dict())
    else:
        print_plan(found, table_console())
    return o.EXIT_OK


@with_settings()
def simulate(
    files: o.Files,
    settings: Settings,
    actual: Actual = "average",
    no_progress: NoProgress = False,
    set_values: o.SetValues = None,
    now: o.Now = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Play the pipeline against the controller, with no Ray and no Spark. Exits as a run would."""
    from paceline.api.planning import plan as planning
    from paceline.cli.commands.runs import print_result
    from paceline.cli.views.tables import table_console

    pipeline = _load(files, set_values, now, settings)
    result = planning.simulate(pipeline, actual=actual, progress=not no_progress, now=now, state=state)
    if as_json:
        o.print_json(result.to_dict())
    else:
        print_result(result, table_console())
    return o.exit_code(result)


def _load(
    files: Sequence[Path],
    set_values: Sequence[str] | None,
    now: str | None,
    settings: Settings,
    over: Sequence[str] | None = None,
    in_order: bool = False,
    only: Sequence[str] = (),
) -> "Pipeline":
    from paceline.api.planning.plan import moment
    from paceline.dsl.build.settings import override
    from paceline.dsl.load import PipelineFiles

    def load(today: date | None, *, check_inputs: bool) -> "Pipeline":
        read = PipelineFiles(files, today=today, require_jars=False)
        if over or in_order:
            return o.load_days(read, set_values, over, in_order)
        return read.pipeline(o.parse_set_values(set_values), check_inputs=check_inputs, only=only)

    today = None
    if now is not None:  # It sets `{today}` too, and the day depends on the file's time zone.
        written = load(None, check_inputs=False)
        # As in a run, --timezone does not move `{today}`.
        today = moment(written, moment(override(written, timezone=settings["timezone"]), now)).date()
    return override(load(today, check_inputs=True), **settings)
