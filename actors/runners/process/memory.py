"""Memory ports that tell the actor of each one that is held, so that a missing one fails the attempt."""

from typing import Any

from paceline.actors.runners.process.channel import ScriptSpec
from paceline.actors.runners.process.findings import Findings
from paceline.actors.spark.host import port_scope
from paceline.actors.spark.script.memory import MemoryPorts


class RecordedPorts(MemoryPorts):
    def __init__(self, spec: ScriptSpec, findings: Findings) -> None:
        super().__init__(
            run=port_scope(spec.run, spec.application),
            tag=spec.workspace.tag,
            owner=spec.coordinator_pid,
            inputs=spec.memory_inputs,
            outputs=spec.application.outputs,
            scratch=spec.workspace.scratch,
            passes=spec.port_passes,
        )
        self._findings = findings

    def hold(self, name: str, data: Any) -> None:
        super().hold(name, data)
        self._findings.add("held", name)
