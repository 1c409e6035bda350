"""What must hold before a run may write: its outputs are its own, and what it will read is there."""

import random
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.graph import Edge, Output, Pipeline
from paceline.store import claims, ownership, recovery, storage
from paceline.store.records import RunOpened
from paceline.store.run_folders import RunFolder

# How long a holder gets to finish dying.
PATIENCE = 3.0


class Admission:
    def __init__(self, pipeline: Pipeline, folder: RunFolder, opened: RunOpened) -> None:
        self._pipeline = pipeline
        self._folder = folder
        self._selected = frozenset(opened.selected)
        self._written: dict[Path, tuple[str, Output]] = {}
        # A profiling run claims no name for a staged output, but still needs a claim to guard its staging.
        self.sides: dict[Path, list[str]] = {}
        for application in pipeline.applications:
            for output in application.outputs if application.id in self._selected else ():
                if target := storage.target_of(output):
                    names = self.sides.setdefault(storage.side_folder(target), [])
                    if not (opened.profiling and storage.is_staged(output)):
                        names.append(target.name)
                        self._written[target] = (application.id, output)

    def enter(self, *, overwrite: bool) -> None:
        """Claim the outputs, or raise every fault. The caller withdraws after a refusal."""
        faults, held = self._claim()
        state = self._folder.state.resolve()
        for target, (application, output) in self._written.items():
            if target not in held and (problem := _unfit_because(target, output, state, overwrite)):
                faults.append(Fault(problem, place=application))
        faults += _missing_inputs(self._pipeline, self._selected)
        if faults:
            raise PipelineError(faults)

    def withdraw(self) -> None:
        for side in self.sides:
            claims.release(side, self._folder.run)

    def _claim(self) -> tuple[list[Fault], Collection[Path]]:
        give_up_at = time.monotonic() + PATIENCE
        while True:
            faults = list(self._stake())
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

    def _stake(self) -> Iterator[Fault]:
        for side, names in self.sides.items():
            try:
                claims.stake(side, self._folder, names)
            except OSError as error:
                yield Fault(f"cannot write outputs in {side.parent}: {error.strerror}")

    def _holders(self) -> Mapping[Path, str]:
        """The live runs that hold one of the outputs, a folder around it, or a path inside it."""
        rivals = cache(self._live_rivals)
        for side in self.sides:
            rivals(side)
            claims.remove_leftovers(side)
        holders = {}
        for target in self._written:
            for path in (target, *target.parents):
                side = storage.side_folder(path)
                if rival := next((each for each in rivals(side) if path.name in each.names), None):
                    holders[target] = rival.describe(side)
            for side in storage.side_folders_within(target):
                if rival := next((each for each in rivals(side) if each.names), None):
                    holders[target] = rival.describe(side)
        return holders

    def _live_rivals(self, side: Path) -> Sequence[claims.Claim]:
        """Dead runs met on the way are repaired first, since their outputs are about to change hands."""
        live = []
        for claim in claims.claims_in(side):
            if claim.run == self._folder.run:
                continue
            if claim.is_held():
                live.append(claim)
                continue
            if claim.is_visible:
                recovery.clean_up(claim.folder)
            claims.release(side, claim.run)
        return live


def _unfit_because(target: Path, output: Output, state: Path, overwrite: bool) -> str | None:
    if state.is_relative_to(target):
        return f"the state folder lies inside the output {target}; choose another with --state"
    replaced = output.write != "append"
    if problem := storage.unwritable_because(target, replaced=replaced):
        return f"cannot write {target}: {problem}"
    if replaced and not overwrite and (problem := ownership.foreign_because(target, storage.listing(target))):
        return f"{problem}; move it away, or pass --overwrite to replace it"
    return None


def _missing_inputs(pipeline: Pipeline, selected: frozenset[str]) -> Iterator[Fault]:
    for application in pipeline.applications:
        for port in application.inputs if application.id in selected else ():
            if not isinstance(port, Edge) or port.producer in selected:
                continue
            path = storage.local_path(pipeline.source_of(port))
            if path and (not path.exists() or storage.is_unfinished(path)):
                yield Fault(
                    f"it reads {path}, which is missing, and {port.producer}, which writes it, is not "
                    f"selected; select +{application.id} to run its ancestors too",
                    place=application.id,
                )
