"""Whether this machine, or a cluster, is fit to run a pipeline."""

import os
from dataclasses import replace
from pathlib import Path

from paceline.actors.cluster.doctor.health import Health
from paceline.actors.cluster.doctor.launch import examine_cluster, examine_machine, examine_masters
from paceline.actors.cluster.jobs import ray_address
from paceline.actors.session.r_needs import lack_of_r
from paceline.api.functions import graalpy_findings
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import redact, require_environment, secret_values
from paceline.store.state import state_folder


def diagnose(pipeline: Pipeline | None, address: str | None, state: Path | None) -> Health:
    """Looks where a run with this address would go. Starts no Ray, and Spark only on a master."""
    joined, folder = ray_address(address), state_folder(pipeline, state)
    health = examine_cluster(pipeline, joined, folder) if joined else examine_machine(pipeline)
    if pipeline is None:
        return health
    faults = list(health.faults)
    try:
        require_environment(pipeline, os.environ)
    except PipelineError as error:
        faults += map(str, error.faults)
    faults += lack_of_r(pipeline, pipeline.by_id, os.environ)
    secrets = secret_values(pipeline, os.environ)
    masters = () if faults else tuple(examine_masters(pipeline, folder, secrets))
    faults += (fault for each in masters for fault in each.faults)
    warnings = (*health.warnings, *(redact(text, secrets) for each in masters for text in each.warnings))
    graalpy_faults, graalpy_warnings = graalpy_findings(pipeline)
    faults, warnings = [*faults, *graalpy_faults], (*warnings, *graalpy_warnings)
    faults = [redact(fault, secrets) for fault in faults]
    return replace(health, faults=tuple(faults), warnings=warnings, masters=masters)
