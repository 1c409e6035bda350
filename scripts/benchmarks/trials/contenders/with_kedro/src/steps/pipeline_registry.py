import json
import sys
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kedro.pipeline import Node, Pipeline


class Arguments(threading.local, Sequence):
    """A sys.argv for each thread, so that scripts can run side by side."""

    words = sys.argv

    def __getitem__(self, index):
        return self.words[index]

    def __len__(self):
        return len(self.words)


def node_for(step):
    script = Path(step["command"][0])

    def run(*_):
        sys.argv.words = step["command"]
        # runpy and redirect_stdout would change what all threads see.
        with open(f"{step['name']}.out", "w") as output:
            names = {"__name__": "__main__", "__file__": str(script), "print": partial(print, file=output)}
            exec(compile(script.read_text(), script, "exec"), names)
        return True

    return Node(run, inputs=step["after"] or None, outputs=step["name"], name=f"run_{step['name']}")


def register_pipelines():
    sys.argv = Arguments()
    return {"__default__": Pipeline([node_for(step) for step in json.loads(Path("steps.json").read_text())])}
