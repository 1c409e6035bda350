"""What must hold before a run may write: its outputs are its own, and what it will read is there."""

import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from paceline.dsl.clusters.transfers import folder_of_copy
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import DirectInput, Edge, Output, Pipeline
from paceline.store.backends.base import StoragePath, in_parallel
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import RunOpened
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import claims, receipts, recovery
from paceline.store.outputs.checks import losses, review
from paceline.store.reuse.assessment import Verdict
from paceline.store.state import SIDE_FOLDER

# How long a holder gets to finish dying.
PATIENCE = 3.0


def require_reachable(pipeline: Pipeline, storages: Storages, selected: Collection[str]) -> None:
    """Comes before any other use of a remote store, which would take long to fail and say less."""
    applications = [each for each in pipeline.applications if each.id in selected]
    ports = [port for each in applications for port in (*each.outputs, *map(pipeline.source_of, each.inputs))]
    problems = in_parallel(lambda path: path.unreachable_because(), storages.volumes_of(ports).values())
    if any(problems):
        raise PipelineError(Fault(problem) for problem in problems if problem)


def require_writable(
    pipeline: Pipeline,
    state: Path,
    environ: Mapping[str, str],
    verdicts: Mapping[str, Verdict],
    selected: Collection[str] | None,
    *,
    overwrite: bool = False,
) -> None:
    """Raises what a run would about the data at its outputs, and writes nothing.

    Storage that is out of reach is left for the run to report.
    """
    storages = Storages.of(pipeline, environ)
    chosen = [each for each in pipeline.applications if selected is None or each.id in selected]
    outputs = [(each.id, output) for each in chosen for output in each.outputs]
    volumes = storages.volumes_of(output for _, output in outputs)
    reached = {volume for volume, path in volumes.items() if not path.unreachable_because()}
    faults: list[Fault] = []
    state = state.resolve()
    for name, output in outputs:
        if (target := storages.target_of(output)) and target.volume in reached:
            with suppress(OSError):
                faults += _unfit_outputs({target: (name, output)}, state, overwrite, lambda: verdicts)
    if faults:
        raise PipelineError(faults)


class Admission:
    def __init__(self, pipeline: Pipeline, storages: Storages, folder: RunFolder, opened: RunOpened) -> None:
        self._storages = storages
        self._pipeline = pipeline
        self._folder = folder
        self._selected = frozenset(opened.selected)
        self._written: dict[StoragePath, tuple[str, Output]] = {}
        # A profiling run claims no name for a staged output, but still needs a claim to guard its staging.
        self.sides: dict[StoragePath, list[str]] = {}
        for application in pipeline.applications:
            for output in application.outputs if application.id in self._selected else ():
                if target := storages.target_of(output):
                    names = self.sides.setdefault(target.side_folder, [])
                    if not (opened.profiling and storages.is_staged(output)):
                        names.append(target.name)
                        self._written[target] = (application.id, output)

    def enter(self, *, overwrite: bool, verdicts: Callable[[], Mapping[str, Verdict]]) -> None:
        """Claim the outputs, or raise every fault. The caller withdraws after a refusal."""
        faults, held = self._claim()
        free = {target: each for target, each in self._written.items() if target not in held}
        faults += _unfit_outputs(free, self._folder.state.resolve(), overwrite, cache(verdicts))
        faults += _missing_inputs(self._pipeline, self._storages, self._selected)
        if not self._pipeline.backfill:  # there a missing input fails its own day
            faults += _missing_remote_inputs(self._pipeline, self._storages, self._selected)
        if faults:
            raise PipelineError(faults)
        with suppress(OSError):  # the next run tries again
            self._remove_old_copies()

    def withdraw(self) -> None:
        for side in self.sides:
            claims.release(side, self._folder.run)

    def _remove_old_copies(self) -> None:
        """What this run's transfers copied from other paths, as on earlier days, unless a run holds it."""
        transfers = [each for each in self._pipeline.applications if each.kind == "transfer"]
        current = {each.id: self._storages.at(folder_of_copy(each)) for each in transfers}
        kept = set(current.values())
        for family in {folder.parent for name, folder in current.items() if name in self._selected}:
            side = family / SIDE_FOLDER
            if not (old := set(family.children()) - kept - {side}):
                continue
            claims.write_claim(side, self._folder, [each.name for each in old])
            try:
                for each in old:
                    if not any(map(self._other_live_claims, each.side_folders_within())):
                        each.tidy()
            finally:
                claims.release(side, self._folder.run)

    def _claim(self) -> tuple[list[Fault], Collection[StoragePath]]:
        give_up_at = time.monotonic() + PATIENCE
        while True:
            faults = list(self._write_claims())
            holders = self._holders()
            if not holders or time.monotonic() >= give_up_at:
                break
            self.withdraw()
            time.sleep(random.uniform(0.02, 0.2))  # uneven, so that two runs do not withdraw in step
        faults += [
            Fault(f"{target} is being written by {holder}", place=self._written[target][0])
            for target, holder in holders.items()
        ]
        return faults, holders.keys()

    def _write_claims(self) -> Iterator[Fault]:
        for side, names in self.sides.items():
            try:
                claims.write_claim(side, self._folder, names)
            except OSError as error:
                yield Fault(f"cannot write outputs in {side.parent}: {error.strerror}")

    def _holders(self) -> Mapping[StoragePath, str]:
        """The live runs that hold one of the outputs, a folder around it, or a path inside it."""
        other_claims = cache(self._other_live_claims)
        for side in self.sides:
            other_claims(side)
            claims.remove_leftovers(side)
        holders = {}
        for target in self._written:
            for path in (target, *target.parents):
                side = path.side_folder
                if claim := next((each for each in other_claims(side) if path.name in each.names), None):
                    holders[target] = claim.describe(side)
            for side in target.side_folders_within():
                if claim := next((each for each in other_claims(side) if each.names), None):
                    holders[target] = claim.describe(side)
        return holders

    def _other_live_claims(self, side: StoragePath) -> Sequence[claims.Claim]:
        """Dead runs met on the way are repaired first, since their outputs are about to change hands."""
        live = []
        for claim in claims.claims_in(side):
            if claim.run == self._folder.run:
                continue
            if claim.is_held():
                live.append(claim)
                continue
            if claim.is_visible:
                recovery.clean_up(claim.folder, self._storages)
            claims.release(side, claim.run)
        return live


def _unfit_outputs(
    written: Mapping[StoragePath, tuple[str, Output]],
    state: Path,
    overwrite: bool,
    verdicts: Callable[[], Mapping[str, Verdict]],
) -> Iterator[Fault]:
    """`state` has no links in it."""

    def will_run(name: str) -> bool:
        return verdicts()[name].level is None

    for target, (name, output) in written.items():
        if problem := _unfit_because(target, output, state, overwrite, partial(will_run, name)):
            yield Fault(problem, place=name)


def _unfit_because(
    target: StoragePath, output: Output, state: Path, overwrite: bool, will_run: Callable[[], bool]
) -> str | None:
    if target.local and state.is_relative_to(target.local):
        return f"the state folder lies inside the output {target}; choose another with --state"
    replaced = not output.accumulates
    if problem := target.unwritable_because(replaced=replaced):
        return f"cannot write {target}: {problem}"
    files = target.listing() if replaced else None
    is_guarded = output.write == "staged" and not output.replaces_all
    if files and is_guarded and (objection := losses.kept_between_runs(files)) and will_run():
        return review.worded(output, objection)
    if not overwrite and (problem := receipts.foreign_because(target, files)):
        return (
            f"{problem}; move it away, or pass --overwrite to replace it. If the script changes only a part "
            f"of it, declare the output as {review.line_for(output, 'update')}"
        )
    return None


def _missing_inputs(pipeline: Pipeline, storages: Storages, selected: frozenset[str]) -> Iterator[Fault]:
    for application in pipeline.applications:
        for port in application.inputs if application.id in selected else ():
            if not isinstance(port, Edge) or port.producer in selected:
                continue
            path = storages.named_by(pipeline.source_of(port))
            if path and (not path.exists() or path.is_unfinished()):
                yield Fault(
                    f"it reads {path}, which is missing, and {port.producer}, which writes it, is not "
                    f"selected; select +{application.id} to run its ancestors too",
                    place=application.id,
                )


def _missing_remote_inputs(
    pipeline: Pipeline, storages: Storages, selected: frozenset[str]
) -> Iterator[Fault]:
    """Loading a pipeline checks local direct inputs, but touches no network."""
    applications = [each for each in pipeline.applications if each.id in selected]
    outputs = (storages.named_by(output) for each in applications for output in each.outputs)
    written = [path for path in outputs if path]
    readers = {
        path: application.id
        for application in reversed(applications)
        for port in application.inputs
        if isinstance(port, DirectInput)
        and not port.wait
        and (path := storages.named_by(port))
        and not path.local
    }
    for path, found in zip(readers, in_parallel(lambda path: path.has_input(), readers), strict=True):
        if not found and not any(path.overlaps(output) for output in written):
            yield Fault(f"there is no input at {path}", place=readers[path])
