"""Has any Python that a command starts note what it does at a staging path, as a script does.

That Python may be of any version, and is left alone if it is too old.
"""

import importlib
import os
import runpy
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [each for each in sys.path if each != here]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)  # the one that this hides
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        scratch = os.environ.get("PACELINE_SCRATCH")
        if scratch and sys.version_info >= (3, 9):
            runpy.run_path(os.path.join(os.path.dirname(here), "python_writes.py"))["watch"](scratch)


if __name__ == "sitecustomize":
    _start()
