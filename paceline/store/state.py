"""Where state lives, and how names and folders in it are made."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from paceline.dsl.pipeline import Pipeline

STATE_FOLDER = ".paceline"
SIDE_FOLDER = ".paceline-outputs"

# The size and stamp of each file, by relative path. A lone file is "". A stamp is the modification time in
# ns, or on S3 a digest of the ETag.
Listing = Mapping[str, tuple[int, int]]


def state_folder(pipeline: Pipeline | None, state: str | os.PathLike[str] | None) -> Path:
    """`state` if given, else beside the first pipeline file, else in the current folder. Creates nothing."""
    if state is not None:
        return Path(state).expanduser().absolute()
    return (Path(pipeline.folder) if pipeline else Path.cwd()) / STATE_FOLDER


def make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def prepare_state(state: Path) -> None:
    """A folder that the user made keeps its permissions; what Paceline puts in it is private anyway."""
    is_new = not state.exists()
    make_private(state)
    make_private(state / "runs")
    make_private(state / "results")
    if is_new:
        (state / ".gitignore").touch(0o600)
        (state / ".gitignore").write_text("*\n")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def safe_name(text: str) -> str:
    """One harmless, readable path component, distinct for each text even where case is ignored."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', text).strip('-')[:40] or 'x'}-{digest(text)[:12]}"


def remove_file(path: Path) -> None:
    """For tidying up, which must never be the reason that something fails."""
    with suppress(OSError):
        path.unlink()
