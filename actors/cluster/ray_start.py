"""`ray start`, for a node whose Python workers are forked. It takes the same options."""

import os
import sys
import tempfile
from pathlib import Path

from ray.scripts.scripts import cli

from paceline.actors.cluster import fork_server

if __name__ == "__main__":
    rays = Path(os.environ.get("RAY_TMPDIR", "/tmp"), "ray")
    rays.mkdir(exist_ok=True)
    fork_server.serve_raylet(Path(tempfile.mkdtemp(prefix="forks-", dir=rays)), outlives_caller=True)
    cli.main(["start", *sys.argv[1:]], prog_name="ray")
