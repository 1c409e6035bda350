"""What a run keeps for its report. A run does not fail for want of it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from paceline.api.job import Job, workloads_of
from paceline.controller.timing import Conditions
from paceline.controller.workload import Workload
from paceline.dsl.secrets import looks_secret
from paceline.store.journal.log_ends import save_log_ends
from paceline.store.journal.outline import outline_of, write_outline


def outlined_workloads(
    job: Job, stored: Mapping[str, int], folder: Path, secrets: frozenset[str], conditions: Conditions
) -> tuple[Workload, ...]:
    """The driver calls this again if the session has another size, so the outline is the one in force."""
    workloads = workloads_of(job, stored, conditions)
    with suppress(OSError):
        write_outline(folder, outline_of(job.pipeline, workloads[0], secrets))
    return workloads


def keep_log_ends(folder: Path, secrets: frozenset[str], environ: Mapping[str, str]) -> None:
    """Scripts inherit the whole environment, so they can print secrets that the pipeline never names."""
    inherited = {value for name, value in environ.items() if looks_secret(name)}
    with suppress(OSError):
        save_log_ends(folder, secrets | inherited)
