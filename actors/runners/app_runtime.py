"""The application actor's side of `paceline.app`."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from paceline import app
from paceline.actors.messages import AttemptSpec, Notes
from paceline.actors.runners.ending import say
from paceline.dsl.locations import local_path
from paceline.dsl.pipeline import Application, DirectInput, Output
from paceline.system.clock import instant

# With no ending measured yet, this much is kept for it.
_LEAST_ENDING = 3.0
_ENDING_SHARE = 0.03
PROGRESS = "progress"


class Controller(Protocol):
    """What an attempt asks of the controller actor while it runs."""

    def allowance(self, now: float) -> float | None: ...

    def announce(self, port: int, location: str) -> None: ...


class AppRuntime:
    """Answers for one attempt, wherever its script runs."""

    def __init__(
        self, application: Application, controller: Controller, spec: AttemptSpec, inputs: Sequence[str]
    ) -> None:
        self._application = application
        self._controller = controller
        self._spec = spec
        self.inputs = inputs
        self._began = instant()
        self._notes = Path(spec.scratch, "notes")

    def description(self) -> dict[str, Any]:
        application, spec = self._application, self._spec
        inputs = [_port(kind, place) for kind, place in zip(spec.sources, self.inputs, strict=True)]
        setting = application.levels[spec.level - 1] if application.levels else None
        return {
            "inputs": [list(gathered) for gathered in application.by_input_port(inputs)],
            "outputs": [_port(*pair) for pair in zip(application.outputs, spec.outputs, strict=True)],
            "quality": dict(setting) if isinstance(setting, Mapping) else setting,
            "notes": str(self._notes),
            "progress": str(Path(spec.scratch, PROGRESS)),
        }

    def environment(self, clock_lead: float = 0.0) -> dict[str, str]:
        """For a program with no channel to the actor, whose allowance is fixed when it starts.

        `clock_lead` is how far its host's clock is ahead of this one's.
        """
        stop_at = self.stop_at()
        description = {**self.description(), "stop_at": None if stop_at is None else stop_at + clock_lead}
        return {app._VARIABLE: json.dumps(description)}

    def stop_at(self) -> float | None:
        spec = self._spec
        allowance = self._controller.allowance(spec.clock.now())
        if allowance is None:
            return None
        ends_at = spec.clock.origin + allowance
        unmeasured = max(_LEAST_ENDING, (ends_at - self._began) * _ENDING_SHARE)
        return ends_at - (unmeasured if spec.ending is None else spec.ending)

    def announce(self, port: int) -> None:
        output, written = self._application.outputs[port - 1], self._spec.outputs[port - 1]
        if output.kind == "path" and output.write == "staged":
            staged = local_path(written)
            if staged is None or self._spec.ship_code:
                reason = (
                    "it is not in a local folder" if staged is None else "not every host can see this folder"
                )
                say(self._spec.log, f"output {port} is published at the end, because {reason}.")
                return
            written = _snapshot(Path(staged), Path(self._spec.scratch, f"early-{port}"))
        self._controller.announce(port, written)

    def notes(self) -> Notes:
        lines = self._notes.read_text().splitlines() if self._notes.exists() else []
        facts = [json.loads(line) for line in lines]
        return Notes(
            {name: value for fact in facts for name, value in fact.get("metrics", {}).items()},
            sum(fact.get("extra_seconds", 0.0) for fact in facts),
            max((fact["rounds_ended"] for fact in facts if "rounds_ended" in fact), default=None),
        )


def reported_progress(scratch: str) -> tuple[float, float] | None:
    """The latest `app.progress` of an attempt, and its instant by the clock of the script's host."""
    try:
        fraction, at = map(float, Path(scratch, PROGRESS).read_bytes().split())
    except (OSError, ValueError):
        return None
    return fraction, at


def _port(port: DirectInput | Output, location: str) -> dict[str, Any]:
    return {
        "location": location,
        "kind": port.kind,
        "append": isinstance(port, Output) and port.write == "append",
        "update": isinstance(port, Output) and port.write == "update",
    }


def _snapshot(staged: Path, folder: Path) -> str:
    """Early consumers read this, since the staged files move when their producer is published."""
    if not staged.exists():
        raise FileNotFoundError(f"app.publish came before anything was written to {staged}")
    folder.mkdir()
    link = os.link if staged.stat().st_dev == folder.stat().st_dev else shutil.copy2
    if staged.is_dir():
        shutil.copytree(staged, folder / staged.name, copy_function=link)
    else:
        link(staged, folder / staged.name)
    return str(folder / staged.name)
