"""One input's sample: chosen, and laid out in a folder as the input is."""

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from paceline.dsl.locations import addresses, split_glob
from paceline.dsl.pipeline import Application, DirectInput, Output, Sampling
from paceline.dsl.repeating import can_be_watched
from paceline.store.backends.base import DirectPath, in_parallel
from paceline.store.sampling import text_rows
from paceline.store.sampling.contents import contents_of
from paceline.store.sampling.formats import CannotSample, DataFile, Format, format_of, reading
from paceline.store.sampling.selection import ENOUGH_FILES, Part, parts_of, share_of
from paceline.store.transfer.source import CHUNK_SIZE, inside, spans_of
from paceline.wording import counted

Method = Literal["whole", "files", "rows", "files and rows"]

NO_DATA = "it has no data"

# Linux takes 128 KiB in one argument or variable, and a variable may hold the path twice.
_LONGEST_GLOB = 50_000
_PLAIN_NAME = re.compile(r"[\w.=@+%/ -]+")
_MOST_CUTS_AT_ONCE = 8


class Reader(NamedTuple):
    """What the application can be given. It `takes_links` if it cannot write through one unseen."""

    takes_links: bool
    takes_globs: bool


class Drawn(NamedTuple):
    """`share` is of the rows if every file was cut, and otherwise of the bytes."""

    location: str
    share: float


def reader_of(application: Application) -> Reader:
    """Spark replaces files and never rewrites them, but a shell's `>` would."""
    return Reader(application.uses_spark or can_be_watched(application), application.uses_spark)


def refusal(source: DirectInput | Output, error: CannotSample) -> str:
    return f"{source.location} cannot be sampled: {error}."


def pattern_of(source: DirectInput | Output) -> str | None:
    return split_glob(source.location)[1] if isinstance(source, DirectInput) else None


class Sample:
    """Raises CannotSample, or an OSError from the storage. Only `draw` writes, or reads whole files.

    `root` is where the `source` now lies, without the pattern of a glob.
    """

    def __init__(
        self, source: DirectInput | Output, root: DirectPath, sampling: Sampling, share: float, reader: Reader
    ) -> None:
        self._source, self._root, self._pattern = source, root, pattern_of(source)
        self._stated, self._reader = sampling.format, reader
        self._contents = contents_of(root, self._pattern, sampling.format)
        self._parts = parts_of(self._contents, share, sampling.seed) if self._contents.data else []
        self._needed_rows: dict[str, int | None] = {}
        self._keep_lone_header()

    @property
    def size(self) -> int:
        """Of all the input's data."""
        return sum(each.file.size for each in self._parts)

    @property
    def share(self) -> float:
        return share_of(self._parts) if self._parts else 1.0

    @property
    def method(self) -> Method:
        if all(each.share == 1 for each in self._parts):
            return "whole"
        return "rows" if not self._whole else "files and rows" if self._cut else "files"

    @property
    def reason(self) -> str:
        """How it is taken, and why."""
        if self.method == "whole":
            return "its files are too few to leave one out" if self._parts else NO_DATA
        files, cut = counted(len(self._parts), "file"), counted(len(self._cut), "file")
        if not self._whole:
            source = f" from {cut}" if self._parts[1:] else ""
            return f"rows of {self._contents.format}{source}, since {self._why_rows}"
        rest = f", and rows from {cut} that would be too much or too little" if self._cut else ""
        return f"{len(self._whole)} of its {files}, {self._how_passed}{rest}"

    def draw(self, folder: DirectPath, scratch: Path) -> Drawn:
        """Into a `folder` of its own, which need not exist."""
        if glob := self._glob:
            return Drawn(glob, self.share)
        self._keep_widest_row()
        # The input's whole path is repeated, since a script may read a date from the names of its files.
        place = split_glob(self._source.location)[0] if self._pattern else self._source.location
        target = folder / "/".join(addresses(place, "path")[0][1:] or ["input"])
        cut_names = {each.file.name for each in self._cut}
        whole = [*(each.file for each in self._whole), *self._extras()]
        for parent in {inside(target, name).parent for name in (*cut_names, *(each.name for each in whole))}:
            parent.make_folder()
        in_parallel(partial(self._pass_on, target), whole)
        with ThreadPoolExecutor(min(_MOST_CUTS_AT_ONCE, os.cpu_count() or 1)) as pool:
            counts = list(pool.map(partial(self._write_rows, target, scratch), self._cut))
        location = f"{target}/{self._pattern}" if self._pattern else str(target)
        if len(counts) == len(self._parts):
            seen = sum(each[1] for each in counts)
            return Drawn(location, sum(each[0] for each in counts) / seen if seen else 1.0)
        real = (
            part._replace(share=kept / max(seen, 1))
            for part, (kept, seen) in zip(self._cut, counts, strict=True)
        )
        return Drawn(
            location, share_of([*real, *(each for each in self._parts if each.file.name not in cut_names)])
        )

    @property
    def _whole(self) -> list[Part]:
        return [each for each in self._parts if each.share == 1]

    @property
    def _cut(self) -> list[Part]:
        needed = self._needed_rows
        return [each for each in self._parts if each.share < 1 and (each.share or each.file.name in needed)]

    @property
    def _why_rows(self) -> str:
        if len(self._parts) == 1:
            return "it is a single file"
        if not all(each.share for each in self._parts):
            return "the share of a folder is less than one file"
        return f"no folder has {ENOUGH_FILES} or more of a like size"

    @property
    def _how_passed(self) -> str:
        if self._glob or (self._root.local and self._reader.takes_links):
            return "with no copy"
        if self._root.local:
            return "copied, since the command could write through a link"
        return "copied, since its storage has no links"

    @property
    def _glob(self) -> str | None:
        """Where there are no links, a script that takes a glob can be given a narrower one.

        Spark finds partition columns only in the folders below what a glob matches, so there may be none.
        """
        if self._root.local or not (self._pattern and self._reader.takes_globs) or self.method != "files":
            return None
        names = [each.file.name for each in self._whole]
        is_flat = all(name.count("/") == self._pattern.count("/") for name in names)
        if (
            not is_flat
            or not all(map(_PLAIN_NAME.fullmatch, names))
            or self._contents.format is Format.LIBSVM
        ):
            return None
        glob = f"{str(self._root).rstrip('/')}/{_one_of(names)}"
        return glob if len(glob) <= _LONGEST_GLOB else None

    def _keep_lone_header(self) -> None:
        """Text that was split into files has its header only in the first."""
        if (
            self._contents.format in (Format.CSV, Format.TEXT)
            and self._parts[1:]
            and not self._parts[0].share
        ):
            first, second = (each.file for each in self._parts[:2])
            with reading(first):
                if text_rows.header_of(first.head()) and not text_rows.header_of(second.head()):
                    self._needed_rows[first.name] = None

    def _keep_widest_row(self) -> None:
        """Spark takes the length of its vectors from the highest index in libsvm data."""
        if self._contents.format is Format.LIBSVM:
            found = {each.name: _widest_row(each) for each in self._contents.data}
            name = max(found, key=lambda each: found[each][0])
            self._needed_rows[name] = found[name][1]

    def _extras(self) -> list[DataFile]:
        """A checksum goes only with the very file that it is of."""
        altered = {each.file.name for each in self._parts if each.share < 1}
        checksums = {posixpath.join(head, f".{tail}.crc") for head, tail in map(posixpath.split, altered)}
        return [each for each in self._contents.extras if each.name not in checksums]

    def _pass_on(self, folder: DirectPath, file: DataFile) -> None:
        source, target = file.path, inside(folder, file.name)
        # A script that writes a marker must not do so through a link.
        if source.local and target.local and self._reader.takes_links and file.size:
            target.local.symlink_to(source.local)
        elif source.local and target.local:
            shutil.copy2(source.local, target.local)
        elif source.volume == target.volume:
            source.copy_to(target)
        else:
            spans = spans_of(file.name, file.size)
            target.write_chunks((source.read_range(each.start, each.length) for each in spans), file.size)

    def _write_rows(self, folder: DirectPath, scratch: Path, part: Part) -> tuple[int, int]:
        """How many rows were kept, and of how many."""
        from paceline.store.sampling.rows import cut  # `plan` does not wait for numpy

        source, target = part.file.path.local, inside(folder, part.file.name)
        with reading(part.file):
            kind = format_of(part.file, self._stated)
        with tempfile.TemporaryDirectory(dir=scratch) as temporary:
            written = target.local or Path(temporary, "rows")
            picker = cut(part, kind, written, self._needed_rows.get(part.file.name))
            if not target.local:
                with written.open("rb") as file:
                    target.write_chunks(iter(partial(file.read, CHUNK_SIZE), b""), written.stat().st_size)
            elif source:
                shutil.copystat(source, written)  # who may read it, and its time for `modifiedAfter`
        return picker.kept, picker.seen


def _widest_row(file: DataFile) -> tuple[int, int]:
    with reading(file), file.unpacked() as opened:
        return text_rows.widest_row(opened)


def _one_of(names: Sequence[str]) -> str:
    """A short Hadoop glob for exactly these."""
    if len(names) == 1:
        return names[0]
    shortest = min(map(len, names))
    start = os.path.commonprefix(names)[: shortest - 1]  # noqa: RUF071
    end = os.path.commonprefix([name[len(start) + 1 :][::-1] for name in names])[::-1]  # noqa: RUF071
    middles = (name[len(start) : len(name) - len(end)] for name in names)
    return f"{start}{{{','.join(middles)}}}{end}"
