"""The commands that look ahead: `plan` and `simulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.cli import options as o

if TYPE_CHECKING:
    from paceline.dsl.pipeline import Pipeline

Actual = Annotated[
    str, typer.Option("--actual", metavar="average|worst", help="The time that every application takes.")
]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Also write the plan as one HTML page.")
]


def plan(
    files: o.Files,
    deadline: o.Deadline = None,
    timezone: o.Timezone = None,
    policy: o.Policy = None,
    slots: o.Slots = None,
    margin: o.Margin = None,
    on_miss: o.OnMiss = None,
    budget: o.Budget = None,
    price_per_hour: o.PricePerHour = None,
    set_values: o.SetValues = None,
    only: o.Only = None,
    force: o.Force = False,
    html: Html = None,
    now: o.Now = None,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Say what a run would do, and whether its deadline can be promised. Starts nothing."""
    from paceline.api import plan as planning
    from paceline.cli.views.plan import print_plan
    from paceline.cli.views.tables import table_console

    pipeline = _load(
        files, set_values, now, deadline, timezone, policy, slots, margin, on_miss, budget, price_per_hour
    )
    found = planning.plan(pipeline, now=now, state=state, force=force, only=only or (), address=address)
    if html:
        from paceline.report.page import write_page
        from paceline.report.planned import story_of_plan

        write_page(story_of_plan(pipeline, found, now=now, state=state, only=only or ()), html)
    if as_json:
        o.print_json(found.to_dict())
    else:
        print_plan(found, table_console())
    return o.EXIT_OK


def simulate(
    files: o.Files,
    deadline: o.Deadline = None,
    timezone: o.Timezone = None,
    policy: o.Policy = None,
    slots: o.Slots = None,
    margin: o.Margin = None,
    on_miss: o.OnMiss = None,
    budget: o.Budget = None,
    price_per_hour: o.PricePerHour = None,
    actual: Actual = "average",
    set_values: o.SetValues = None,
    now: o.Now = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Play the pipeline against the controller, with no Ray and no Spark. Exits as a run would."""
    from paceline.api import plan as planning
    from paceline.cli.commands.runs import print_result
    from paceline.cli.views.tables import table_console

    pipeline = _load(
        files, set_values, now, deadline, timezone, policy, slots, margin, on_miss, budget, price_per_hour
    )
    result = planning.simulate(pipeline, actual=actual, now=now, state=state)
    if as_json:
        o.print_json(result.to_dict())
    else:
        print_result(result, table_console())
    return o.exit_code(result)


def _load(
    files: Sequence[Path],
    set_values: Sequence[str] | None,
    now: str | None,
    deadline: str | None,
    timezone: str | None,
    policy: str | None,
    slots: int | None,
    margin: float | None,
    on_miss: str | None,
    budget: float | None,
    price_per_hour: float | None,
) -> "Pipeline":
    from paceline.api.plan import moment
    from paceline.dsl.build.settings import override
    from paceline.dsl.load import load

    today = None
    if now is not None:  # It sets `{today}` too, and the day depends on the file's time zone.
        zoned = override(o.load_pipeline(files, set_values, check_inputs=False), timezone=timezone)
        today = moment(zoned, now).date()
    return override(
        load(*files, parameters=o.parse_set_values(set_values), today=today),
        deadline=deadline,
        timezone=timezone,
        policy=policy,
        slots=slots,
        margin=margin,
        on_miss=on_miss,
        budget=budget,
        price_per_hour=price_per_hour,
    )
