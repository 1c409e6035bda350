"""What a run keeps for its report. A run does not fail for want of it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import looks_secret
from paceline.store.journal.log_ends import save_log_ends
from paceline.store.journal.outline import outline_of, write_outline


def keep_outline(folder: Path, pipeline: Pipeline, workload: Workload, secrets: frozenset[str]) -> None:
    with suppress(OSError):
        write_outline(folder, outline_of(pipeline, workload, secrets))


def keep_log_ends(folder: Path, secrets: frozenset[str], environ: Mapping[str, str]) -> None:
    """Scripts inherit the whole environment, so they can print secrets that the pipeline never names."""
    inherited = {value for name, value in environ.items() if looks_secret(name)}
    with suppress(OSError):
        save_log_ends(folder, secrets | inherited)
