"""The commands that run applications: `run`, `backfill`, `resume` and `profile`."""

import shlex
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.cli import options as o
from paceline.cli.commands.runs import Run, print_result
from paceline.cli.settings import Settings, with_settings
from paceline.dsl.errors import PipelineError
from paceline.system.clock import Clock, instant
from paceline.wording import counted

if TYPE_CHECKING:
    from paceline.actors.run.request import Job
    from paceline.api.result import Result

_CALLED_AT = instant()

Repeat = Annotated[
    int, typer.Option("--repeat", min=1, max=100, help="How many times to measure each level.")
]
OnlyPlan = Annotated[bool, typer.Option("--plan", help="Say what it would do, and start nothing.")]
Yes = Annotated[bool, typer.Option("--yes", help="Repeat writes that are not staged, without asking.")]


@with_settings()
def run(
    files: o.Files,
    settings: Settings,
    set_values: o.SetValues = None,
    only: o.Only = None,
    force: o.Force = False,
    overwrite: o.Overwrite = False,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Run the pipeline, and finish by the deadline at the highest quality that fits."""
    from paceline.api.execution import announcing_refusal
    from paceline.api.run import run_job

    def job_of(*, check_inputs: bool) -> "Job":
        pipeline = o.load_pipeline(files, set_values, check_inputs, only=only)
        return run_job(pipeline, Clock(_CALLED_AT), settings, state=state, only=only or ())

    with announcing_refusal(lambda: job_of(check_inputs=False)):
        job = job_of(check_inputs=True)
    return _carry_out(replace(job, address=address, force=force, overwrite=overwrite), as_json)


@with_settings()
def backfill(
    files: o.Files,
    settings: Settings,
    over: o.Over = None,
    in_order: o.InOrder = False,
    only_plan: OnlyPlan = False,
    set_values: o.SetValues = None,
    only: o.Only = None,
    force: o.Force = False,
    overwrite: o.Overwrite = False,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Run the pipeline for many days in one Spark session. Run again, it does only what is missing."""
    from paceline.api.planning.plan import plan
    from paceline.api.run import run_job
    from paceline.cli.commands.plan import show_plan
    from paceline.dsl.load import PipelineFiles

    pipeline = o.load_days(PipelineFiles(files, require_jars=not only_plan), set_values, over, in_order)
    job = run_job(pipeline, Clock(_CALLED_AT), settings, state=state, only=only or ())
    if only_plan:
        found = plan(
            job.pipeline, state=state, force=force, only=only or (), address=address, overwrite=overwrite
        )
        return show_plan(found, as_json)
    return _carry_out(replace(job, address=address, force=force, overwrite=overwrite), as_json)


@with_settings("deadline", "improve", "on_miss", "budget")
def resume(
    settings: Settings,
    run: Run = None,
    set_values: o.SetValues = None,
    overwrite: o.Overwrite = False,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Do what a run left unfinished, by its original deadline unless given another."""
    from paceline.api.run import resume_job

    job = resume_job(run, Clock(_CALLED_AT), settings, state=state, parameters=o.parse_set_values(set_values))
    return _carry_out(
        replace(job, address=address or job.address, overwrite=overwrite or job.overwrite), as_json
    )


def profile(
    files: o.Files,
    repeat: Repeat = 1,
    yes: Yes = False,
    set_values: o.SetValues = None,
    only: o.Only = None,
    overwrite: o.Overwrite = False,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Measure each application at each level, for later runs to plan with. Publishes no staged output."""
    from paceline.api.run import profile_job

    job = profile_job(
        o.load_pipeline(files, set_values, only=only),
        Clock(_CALLED_AT),
        state=state,
        only=only or (),
        repeat=repeat,
    )
    if not yes:
        _confirm_real_writes(job)
    return _carry_out(replace(job, clock=Clock(instant()), address=address, overwrite=overwrite), as_json)


def _confirm_real_writes(job: "Job") -> None:
    measured = (each for each in job.pipeline.applications if each.id in job.selected)
    places = [output.location for each in measured for output in each.outputs if output.write != "staged"]
    if not places:
        return
    warning = (
        f"Profiling writes {counted(len(job.profile_levels), 'time')}, for real, to {', '.join(places)}."
    )
    if not sys.stdin.isatty():
        raise PipelineError(f"{warning} Pass --yes to go on.")
    if not typer.confirm(f"{warning} Go on?", err=True):
        raise PipelineError("Nothing was profiled.")


def _carry_out(job: "Job", as_json: bool) -> int:
    from paceline.api.execution import execute
    from paceline.api.runs import read_run
    from paceline.cli.views.live import progress_of
    from paceline.cli.views.profile import print_times
    from paceline.cli.views.tables import table_console
    from paceline.store.journal.run_folders import RunFolder

    with progress_of(job) as show:
        result = execute(job, show)
    if job.profile_levels and result.status == "succeeded":
        print_times(read_run(job.state, result.run), result, as_json)
    elif as_json:
        o.print_json(result.to_dict())
        if result.status != "succeeded":
            print_result(result, table_console(stderr=True))
    else:
        print_result(result, table_console())
    was_admitted = RunFolder(job.state, result.run).path.exists()
    if result.status in ("failed", "cancelled") and not job.profile_levels and was_admitted:
        print(f"To carry on: {_resume_command(job, result)}", file=sys.stderr)
    return o.exit_code(result)


def _resume_command(job: "Job", result: "Result") -> str:
    from paceline.dsl.secrets import looks_secret
    from paceline.store.state import state_folder

    words = ["paceline", "resume", result.run]
    if job.state != state_folder(None, None):
        words += ["--state", str(job.state)]
    if result.reason == "deadline":
        words += ["--on-miss", "finish"]
    for name in filter(looks_secret, job.pipeline.parameters):
        words += ["--set", f"{name}=..."]
    return shlex.join(words)
