"""How inputs would be sampled as they now are, and which could not be. Writes nothing."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.locations import split_glob
from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Pipeline, Sampling
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.selection import with_ancestors
from paceline.store.backends.base import DirectPath
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import ShareRead
from paceline.store.sampling.formats import CannotSample
from paceline.store.sampling.sample import Reader, Sample, pattern_of, reader_of, refusal
from paceline.store.sampling.shares import Taken, shares_read

_UNSEEN = Taken(None, None, "files or rows are chosen at its start, as the input cannot be looked at yet")


class Preview:
    """What those `running` will write is not looked at, nor with `local_only` any storage but this disk."""

    def __init__(
        self,
        pipeline: Pipeline,
        environ: Mapping[str, str],
        running: Collection[str],
        *,
        local_only: bool = False,
    ) -> None:
        self._pipeline = pipeline
        self._environ = environ
        self._running = frozenset(running)
        self._local_only = local_only
        self._storages = cache(lambda: Storages.of(pipeline, environ))
        self._is_reached: dict[object, bool] = {}
        self._look = cache(self._look_at)  # many copies may sample one input

    def require_samples(self) -> None:
        """Raises PipelineError for each input that cannot give its smallest sample.

        In a backfill, such an input fails only its own day.
        """
        running = (each for each in self._pipeline.applications if each.id in self._running)
        faults = [fault for each in running if not each.day for fault in self._faults(each)]
        if faults:
            raise PipelineError(dict.fromkeys(faults))

    def shares(self, application: Application, level: int) -> tuple[ShareRead, ...]:
        taken = {}
        for each in application.sampled_at(level):
            try:
                taken[each.position] = self._taken(application, each, level)
            except CannotSample as error:
                taken[each.position] = Taken(None, None, f"it cannot be sampled: {error}")
        return tuple(shares_read(application.sampling, level, taken))

    def _faults(self, application: Application) -> Iterator[Fault]:
        for each in application.sampled_at(application.min_level):
            try:
                self._taken(application, each, application.min_level)
            except CannotSample as error:
                source = self._pipeline.source_of(application.inputs[each.position])
                message = redact(refusal(source, error), secret_values(self._pipeline, self._environ))
                yield Fault(message, place=application.entry)

    def _taken(self, application: Application, sampling: Sampling, level: int) -> Taken:
        port = application.inputs[sampling.position]
        if isinstance(port, Edge):
            writers = {port.producer}
        else:  # those may write it unseen
            writers = with_ancestors(self._pipeline, set(application.after))
        if not self._running.isdisjoint(writers) or (isinstance(port, DirectInput) and port.wait):
            return _UNSEEN
        source, share = self._pipeline.source_of(port), sampling.shares[level - 1]
        return self._look(source, sampling, share, reader_of(application))

    def _look_at(
        self, source: DirectInput | Output, sampling: Sampling, share: float, reader: Reader
    ) -> Taken:
        place = split_glob(source.location)[0] if pattern_of(source) else source.location
        with suppress(OSError):  # the run tells of that
            if self._local_only and not place.startswith(("/", "file:")):
                return _UNSEEN
            root = self._storages().at(place)
            if root.volume not in self._is_reached:
                self._is_reached[root.volume] = root.unreachable_because() is None
            if self._is_reached[root.volume]:
                return root.near(_sampled, source, sampling, share, reader)
        return _UNSEEN


def _sampled(
    root: DirectPath, source: DirectInput | Output, sampling: Sampling, share: float, reader: Reader
) -> Taken:
    sample = Sample(source, root, sampling, share, reader)
    return Taken(sample.share, sample.method, sample.reason, sample.size)
