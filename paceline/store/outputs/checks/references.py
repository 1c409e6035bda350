"""Makes what names a staging path name the output instead, as it would had the script written there."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from paceline.store.backends.base import in_parallel
from paceline.store.outputs.write_notes import StagedOutput
from paceline.store.state import SIDE_FOLDER, Listing
from paceline.store.table_formats import is_data

LARGEST_FILE_READ = 4 << 20
MOST_FILES_READ = 100

_ENCODED = re.compile(r"\.(?:parquet|orc|avro|gz|bz2|zst|snappy|lz4|deflate|zip|png|jpe?g)$")
_CHECKSUMS = re.compile(r"(?:md5|sha\d+)(?:sums?)?(?:\.txt)?$|checksums?(?:\.\w+)?$", re.IGNORECASE)


def corrections(
    output: StagedOutput, new: Listing, everyone: Sequence[StagedOutput]
) -> Iterator[tuple[str, bytes | None]]:
    """Each small file that names a staging path, with what it should hold; None unless it is plain text."""
    marks = [each.mark.encode() for each in everyone]

    def naming_staging(name: str) -> bytes | None:
        path = output.staged / name if name else output.staged
        if path.local and (path.local.is_symlink() or not path.local.is_file()):
            return None
        data = path.read_bytes()
        return data if any(mark in data for mark in marks) else None

    def search(names: Sequence[str]) -> dict[str, bytes]:
        # Threads cost more than reading a few local files does.
        contents = map(naming_staging, names) if output.staged.local else in_parallel(naming_staging, names)
        return {name: data for name, data in zip(names, contents, strict=True) if data is not None}

    sample, others = _worth_reading(output, new)
    found = search(sample)
    has_checksums = bool(found) and any(map(_CHECKSUMS.search, new))
    for name, data in (found | search(others) if found else {}).items():
        corrected = _corrected(data, everyone)
        is_whole = corrected and not any(mark in corrected for mark in marks)
        yield name, corrected if is_whole and not has_checksums else None


def _worth_reading(output: StagedOutput, new: Listing) -> tuple[list[str], list[str]]:
    """A sample, and what to read as well if that names a staging path. Spark's parts are all alike."""
    plain = (name for name in new if is_data(name) and not _ENCODED.search(name or output.staged.name))
    names = sorted((name for name in plain if new[name][0]), key=lambda name: (new[name][0], name))
    small = [name for name in names if new[name][0] <= LARGEST_FILE_READ]
    parts = [name for name in small if posixpath.basename(name).startswith("part-")]
    logs = [name for name in names if "_spark_metadata/" in name]
    others = [name for name in small if not posixpath.basename(name).startswith("part-")]
    sample = {*logs, *others[:MOST_FILES_READ], *parts[:1]}
    return sorted(sample), [name for name in small if name not in sample]


def _corrected(data: bytes, everyone: Sequence[StagedOutput]) -> bytes | None:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    if "\0" in text:
        return None
    for each in everyone:
        staged, final = f"{each.staged.parent}/", f"{str(each.named.parent).rstrip('/')}/"
        if each.named.side_folder in each.staged.parents:  # then it does not matter how the rest is spelt
            text = text.replace(f"{SIDE_FOLDER}/{each.mark}", "")
        text = text.replace(staged, final).replace(quote(staged), quote(final))
    return text.encode()


def rewrite(output: StagedOutput, name: str, data: bytes) -> None:
    path = output.staged / name if name else output.staged
    mode = path.local.stat().st_mode if path.local else 0
    path.write_bytes(data)
    if path.local:
        path.local.chmod(mode)
    (path.parent / f".{path.name}.crc").remove()


def correct_links(everyone: Sequence[StagedOutput], elsewhere: Iterable[Path]) -> bool:
    """Links in the outputs, and those `elsewhere`, go on leading to the same data after the move.

    Says whether any was changed.
    """
    moves = {
        os.path.normpath(each.staged.local): str(each.target.local) for each in everyone if each.staged.local
    }

    def moved(path: str) -> str:
        staged = next((each for each in moves if f"{path}/".startswith(f"{each}/")), None)
        return moves[staged] + path.removeprefix(staged) if staged else path

    changed = False
    inside = [link for staged in moves for link in _links_in(staged)]
    for link in (*inside, *(str(each) for each in elsewhere if each.is_symlink())):
        written = os.readlink(link)
        folder = os.path.realpath(os.path.dirname(link))
        leads_to = os.path.normpath(os.path.join(folder, written))
        if not os.path.lexists(leads_to):
            continue  # it was written for the output's own place
        new_folder = os.path.dirname(moved(os.path.join(folder, os.path.basename(link))))
        if os.path.normpath(os.path.join(new_folder, written)) != moved(leads_to):
            os.unlink(link)
            os.symlink(
                moved(leads_to) if os.path.isabs(written) else os.path.relpath(moved(leads_to), new_folder),
                link,
            )
            changed = True
    return changed


def _links_in(path: str) -> Iterator[str]:
    if os.path.islink(path):
        yield path
    elif os.path.isdir(path):
        with os.scandir(path) as entries:
            nested = [each.path for each in entries if each.is_symlink() or each.is_dir()]
        for each in nested:
            yield from _links_in(each)


def links_directly_in(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from [Path(each.path) for each in entries if each.is_symlink()]
