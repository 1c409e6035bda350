"""`PacelineOperator`: one Airflow task for one `paceline run`."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseOperator

from paceline.airflow.process import PacelineProcess

_EXIT_MISSED = 3
# They describe the worker's interpreter, and would bring its packages into Paceline's.
_WORKER_ONLY = ("PYTHONPATH", "PYTHONHOME")


class PacelineOperator(BaseOperator):
    """Runs a pipeline, and returns its result as `paceline run --json` prints it.

    :param pipeline: The pipeline file, or several that merge in order.
    :param date_parameter: The parameter that gets the logical date, as `{{ ds }}` spells it. None for none.
    :param parameters: Other parameters. One named as `date_parameter` replaces the logical date.
    :param deadline: What `--deadline` takes, a `timedelta` from the task's start, or a `datetime`.
    :param fail_on_miss: Whether a run that succeeds after its deadline fails the task.
    :param options: Further options of `paceline run`, such as `["--address", "auto"]`.
    :param executable: The `paceline` command, which may lie in another environment than Airflow's.
    :param env: Variables to add to the worker's.
    :param cwd: The folder where relative paths among these arguments start.
    """

    template_fields = ("pipeline", "parameters", "deadline", "options", "executable", "env", "cwd")

    def __init__(
        self,
        *,
        pipeline: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        date_parameter: str | None = "day",
        parameters: Mapping[str, object] | None = None,
        deadline: str | float | timedelta | datetime | None = None,
        fail_on_miss: bool = True,
        options: Sequence[str] = (),
        executable: str | os.PathLike[str] = "paceline",
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(options, str):
            raise TypeError('options is a list of arguments, as in ["--only", "train"]')
        self.pipeline = pipeline
        self.date_parameter = date_parameter
        self.parameters = parameters
        self.deadline = deadline
        self.fail_on_miss = fail_on_miss
        self.options = options
        self.executable = executable
        self.env = env
        self.cwd = cwd
        self._process: PacelineProcess | None = None

    def execute(self, context: Mapping[str, Any]) -> dict[str, Any]:
        env = {name: value for name, value in os.environ.items() if name not in _WORKER_ONLY}
        env |= {name: str(value) for name, value in (self.env or {}).items()}
        self._process = PacelineProcess([self._program(env), *self._arguments(context)], self.cwd, env)
        code, output = self._process.run(lambda line: self.log.info("%s", line))
        try:
            result: dict[str, Any] = json.loads(output)
        except ValueError:
            raise RuntimeError(f"paceline ended with code {code} and no result; see the log") from None
        late = code == _EXIT_MISSED and result["status"] == "succeeded"
        if code == 0 or (late and not self.fail_on_miss):
            return result
        if self.do_xcom_push:  # For a task that runs after a failure.
            context["ti"].xcom_push(key="return_value", value=result)
        raise RuntimeError(f"{_cause(result)} (paceline ended with code {code})")

    def on_kill(self) -> None:
        if self._process:
            self._process.cancel()

    def _program(self, env: Mapping[str, str]) -> str:
        name = os.fspath(self.executable)
        found = shutil.which(
            os.path.join(self.cwd or "", name) if "/" in name else name, path=env.get("PATH")
        )
        if found is None:
            raise FileNotFoundError(f'this worker has no program "{name}"; give its path as executable')
        return os.path.abspath(found)

    def _arguments(self, context: Mapping[str, Any]) -> list[str]:
        parameters = dict(self.parameters or {})
        if self.date_parameter and self.date_parameter not in parameters:
            # A run that is triggered by hand or by an asset may have no logical date.
            moment = context.get("logical_date") or context["dag_run"].run_after
            parameters[self.date_parameter] = moment.astimezone(UTC).date().isoformat()
        files = [self.pipeline] if isinstance(self.pipeline, str | os.PathLike) else self.pipeline
        return [
            *("run", "--json"),
            *(f"--set={name}={_text(value)}" for name, value in parameters.items() if value is not None),
            *([] if self.deadline is None else [f"--deadline={_text(self.deadline)}"]),
            *map(str, self.options),
            *("--", *map(str, files)),
        ]


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _cause(result: Mapping[str, Any]) -> str:
    if faults := result.get("faults"):
        return "; ".join(
            ": ".join(filter(None, (each["file"], each["place"], each["message"]))) for each in faults
        )
    if failed := [each for each in result["applications"] if each["status"] == "failed"]:
        causes = ((each["id"], (each["error"] or each["reason"]).partition("\n")[0]) for each in failed)
        return "; ".join(f"{name} failed: {cause}" for name, cause in causes)
    if result["status"] == "succeeded":
        if late := [each["id"] for each in result["applications"] if each.get("met") is False]:
            return f"run {result['run']} missed the deadline for {', '.join(late)}"
        return f"run {result['run']} missed its deadline by {result['elapsed'] - result['deadline']:.0f} s"
    return f"run {result['run']}: {result['status']}: {result['reason']}"
