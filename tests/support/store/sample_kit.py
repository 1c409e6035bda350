"""Draws samples without a run, and makes inputs whose rows can be told apart."""

import itertools
from pathlib import Path

from paceline.dsl.locations import split_glob
from paceline.dsl.pipeline import DirectInput, Sampling
from paceline.store.backends.local import LocalPath
from paceline.store.sampling.sample import Reader, Sample

SPARK = Reader(takes_links=True, takes_globs=True)
_numbers = itertools.count()


def chosen(location, share, *, seed=0, kind=None, reader=SPARK, at=lambda place: LocalPath(Path(place))):
    source = DirectInput(str(location))
    return Sample(
        source, at(split_glob(source.location)[0]), Sampling(0, 1, (share,), seed, kind), share, reader
    )


def drawn(location, share, work, **options):
    """The sample's path, and the share that is recorded."""
    path, share = chosen(location, share, **options).draw(LocalPath(work / f".sample-{next(_numbers)}"), work)
    return Path(path), share


def write_parts(folder, sizes, name="part-{:05}.csv", header="name,id\n"):
    """A file for each size, with that many rows. No two rows are alike, and all are equally long."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, size in enumerate(sizes):
        rows = "".join(f"x,{next(_numbers):09}\n" for _ in range(size))
        (folder / name.format(number)).write_text(header + rows)


def rows_in(folder):
    lines = (line for path in folder.rglob("*.csv") for line in path.read_text().splitlines())
    return {line for line in lines if line != "name,id"}
