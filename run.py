"""Runs Paceline on the head of the cluster in cluster.yaml.

ray submit cluster.yaml run.py                            an example that needs no shared folder
ray submit cluster.yaml run.py -- FILE... [OPTION...]     as `paceline run`
ray submit cluster.yaml run.py -- COMMAND [ARGUMENT...]   any other command, such as doctor or resume
"""

import contextlib
import os
import socket
import sys
from pathlib import Path

try:
    import typer

    from paceline.cli import main as cli
    from paceline.cli.options import EXIT_BAD_INPUT, load_pipeline
    from paceline.dsl.errors import PipelineError
except ImportError as error:
    print(f"{sys.executable} has no Paceline ({error}). Run `ray up cluster.yaml` first.", file=sys.stderr)
    sys.exit(2)

MEANINGS = {
    0: "success",
    1: "an application failed",
    2: "bad file, usage or set-up",
    3: "deadline missed or refused",
    130: "interrupted",
}
HOW_FILES_GET_HERE = """\
`ray submit` uploads only run.py, and paths are read on the head ({host}), from {folder}.
Keep the pipeline file, its scripts and its inputs in a folder that the hosts share, or add their folder
to cluster.yaml and run `ray up cluster.yaml` again:
  file_mounts:
    ~/my-pipeline: /path/to/my-pipeline
Then: ray submit cluster.yaml run.py -- my-pipeline/FILE"""


def main(arguments: list[str]) -> int:
    os.environ.setdefault("RAY_ADDRESS", "auto")
    status = forward(arguments) if arguments else run_example()
    # `ray submit` turns every failure into 1, so the real status is printed too.
    print(f"Exit status {status}: {MEANINGS.get(status, 'unknown')}.", file=sys.stderr)
    return status


def run_example() -> int:
    example = Path("examples", "cluster", "pipeline.yaml")
    beside = Path(__file__).parent / example
    file = beside if beside.exists() else Path.home() / "paceline-cluster" / example
    status = paceline(["run", str(file), "--state", ".paceline"])
    if status != EXIT_BAD_INPUT:
        paceline(["logs"])
    return status


def forward(arguments: list[str]) -> int:
    commands = typer.main.get_group(cli.app).commands
    name, *rest = arguments if arguments[0] in (*commands, "--help") else ["run", *arguments]
    status = paceline([name, *rest])
    if status == EXIT_BAD_INPUT:
        given = commands[name].make_context(name, rest, resilient_parsing=True).params
        if lacks_files(given.get("files") or [], given.get("set_values")):
            print(HOW_FILES_GET_HERE.format(host=socket.gethostname(), folder=Path.cwd()), file=sys.stderr)
    return status


def lacks_files(files: list[str], set_values: list[str] | None) -> bool:
    """Whether a pipeline file, or something that it names, is not on this machine."""
    if not all(map(os.path.exists, files)):
        return True
    try:
        if files:
            load_pipeline([*map(Path, files)], set_values)
    except PipelineError as error:
        return any(
            fault.message.startswith("there is no ") and " at /" in fault.message for fault in error.faults
        )
    return False


def paceline(arguments: list[str]) -> int:
    try:
        cli.main(arguments)
    except SystemExit as end:
        return int(end.code or 0)
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
