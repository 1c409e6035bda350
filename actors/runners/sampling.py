"""Draws an attempt's samples in its actor, so that the time counts as the attempt's, and a kill stops it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from paceline.actors.messages import AttemptSpec
from paceline.actors.runners.ending import say
from paceline.dsl.locations import local_path
from paceline.dsl.pipeline import Application, Sampling
from paceline.store.backends.base import DirectPath
from paceline.store.backends.local import LocalPath
from paceline.store.journal.records import ShareRead
from paceline.store.sampling.formats import CannotSample
from paceline.store.sampling.sample import NO_DATA, Sample, pattern_of, reader_of, refusal
from paceline.store.sampling.shares import Taken, shares_read
from paceline.store.state import Listing
from paceline.system.clock import instant
from paceline.wording import percent

# A share that is this many times the one asked for, or as much less, is worth a warning.
_FAR_OFF = 1.5


class SampleRefused(Exception):
    """Another attempt would end the same way."""


class Samples:
    """`inputs` are the locations that the application would be given without them."""

    def __init__(self, application: Application, spec: AttemptSpec, inputs: Sequence[str]) -> None:
        self._application = application
        self._spec = spec
        self._inputs = inputs
        self._taken: dict[int, Taken] = {}
        self._laid_out: dict[int, tuple[DirectPath, Listing, Listing]] = {}

    def draw(self) -> list[str]:
        """What it is given instead. Raises SampleRefused or OSError."""
        given = list(self._inputs)
        for each in self._application.sampled_at(self._spec.level):
            source = self._spec.sources[each.position]
            try:
                given[each.position] = self._draw(each)
            except CannotSample as error:
                raise SampleRefused(refusal(source, error)) from None
            except OSError as error:
                place = f" ({error.filename})" if error.filename else ""
                raise OSError(
                    f"sampling {source.location} failed: {error.strerror or error}{place}"
                ) from error
        return given

    def shares(self) -> tuple[ShareRead, ...]:
        return tuple(shares_read(self._application.sampling, self._spec.level, self._taken))

    def require_unchanged(self) -> None:
        """What a script does to its sample is thrown away with it, and was meant for the input."""
        for position, (folder, before, _) in self._laid_out.items():
            after = folder.listing() or {}
            if changed := sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
                verb = "wrote" if changed[0] not in before else "changed or removed"
                raise SampleRefused(
                    f"It {verb} {changed[0].rpartition('/')[2]} where it reads, and there it had only a "
                    f'sample of {self._spec.sources[position].location}. Remove "sample", or have another '
                    "application make that change."
                )

    def loss(self) -> str | None:
        """Hadoop passes over a link whose file has gone, so the script may have read less than its share."""
        for position, (folder, _, before) in self._laid_out.items():
            if folder.local and before.keys() - (folder.input_listing() or {}).keys():
                return (
                    f"Files of {self._spec.sources[position].location} went while it read a sample of them."
                )
        return None

    def warnings(self) -> Iterator[str]:
        name = self._application.id
        for each in self.shares():
            share, asked = each["share"] or 0.0, each["asked"]
            if each["reason"] != NO_DATA and not asked / _FAR_OFF <= share <= asked * _FAR_OFF:
                yield (
                    f"{name} read {percent(share)} of input {each['input']} and not {percent(asked)}, since "
                    "a sample has at least one row or file from every folder."
                )
        for position, (folder, _, before) in self._laid_out.items():
            if folder.local and (folder.input_listing() or {}) != before:
                yield (
                    f"{self._spec.sources[position].location} changed while {name} read a sample of it. If a "
                    f"program that {name} started did that, it reached only the files in the sample."
                )

    def _draw(self, sampling: Sampling) -> str:
        spec, position, began = self._spec, sampling.position, instant()
        source, given = spec.sources[position], self._inputs[position]
        pattern = pattern_of(source)
        root = self._path(given.removesuffix(f"/{pattern}") if pattern else given)
        sample = Sample(source, root, sampling, sampling.shares[spec.level - 1], reader_of(self._application))
        if sample.method == "whole":
            self._taken[position] = Taken(1.0, sample.method, sample.reason, sample.size)
            return given
        folder = self._path(spec.sample_folders[position])
        location, share = sample.draw(folder, Path(spec.scratch))
        self._taken[position] = Taken(share, sample.method, sample.reason, sample.size)
        linked = folder.input_listing() if folder.local else None
        self._laid_out[position] = folder, folder.listing() or {}, linked or {}
        took = f"{instant() - began:.1f} s"
        say(spec.log, f"sampled {percent(share)} of input {sampling.port} in {took}: {sample.reason}.")
        return f"file://{location}" if given.startswith("file:") and location.startswith("/") else location

    def _path(self, location: str) -> DirectPath:
        """This host runs the script, so it sees a cluster's own folders too."""
        assert self._spec.storages
        local = local_path(location)
        path = LocalPath(Path(local)) if local else self._spec.storages.at(location)
        assert isinstance(path, DirectPath)
        return path
