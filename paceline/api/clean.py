"""`clean`: prunes the state folder."""

import time
from collections import Counter
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from paceline.api.settings import Folder
from paceline.dsl.deadline import parse_duration
from paceline.dsl.errors import PipelineError
from paceline.store.retention import remove_old
from paceline.store.state import state_folder

CLEANING_VERSION = 1
_USUAL_AGE = "30d"


@dataclass(frozen=True)
class Cleaning:
    """What was removed, or in a dry run would be.

    `kept_runs` says why each old run stays, and `kept_results` how many old results stay for each reason.
    """

    state: str
    dry_run: bool
    runs: list[str]
    results: list[dict[str, str]]
    bytes: int
    kept_runs: dict[str, str]
    kept_results: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        return {"version": CLEANING_VERSION, **asdict(self)}


def clean(
    *,
    older_than: str | float | timedelta | None = None,
    keep: int | None = None,
    dry_run: bool = False,
    state: Folder | None = None,
) -> Cleaning:
    """Removes old runs, with their logs, and the stored results that only they used. Never an output.

    A run goes if it is `older_than` that, and not among the newest `keep`. `keep` is 1 by default.
    `older_than` is 30 days by default, or any age if `keep` is given.
    """
    if keep is not None and (not isinstance(keep, int) or keep < 0):
        raise PipelineError("keep: must be a whole number, 0 or more")
    if older_than is None:
        older_than = _USUAL_AGE if keep is None else 0
    age = parse_duration(str(older_than.total_seconds() if isinstance(older_than, timedelta) else older_than))
    # A bare 30 is more likely meant as days than as seconds.
    if age is None or (age and isinstance(older_than, str) and not older_than.strip()[-1].isalpha()):
        raise PipelineError("older-than: must be a duration with its unit, such as 30d or 12h")
    folder = state_folder(None, state)
    try:
        removal = remove_old(
            folder, before=time.time() - age, keep=1 if keep is None else keep, dry_run=dry_run
        )
    except OSError as error:
        raise PipelineError(f"cannot clean {error.filename or folder}: {error.strerror}") from error
    results = [{"application": each.application, "run": each.run} for each in removal.results.values()]
    results.sort(key=lambda each: (each["run"], each["application"]))
    reasons = dict(Counter(removal.held_results.values()))
    return Cleaning(
        str(folder), dry_run, removal.runs[::-1], results, removal.size, removal.held_runs, reasons
    )
