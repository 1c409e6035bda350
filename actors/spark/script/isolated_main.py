"""What spark-submit starts for an isolated script: the script, with a hard-coded master overridden.

It may run under the user's own Python, so it imports nothing of Paceline.
"""

import json
import os
import runpy
import sys
from typing import Any


def main() -> None:
    order = json.loads(os.environ.pop("PACELINE_SCRIPT"))
    sys.path[0] = os.path.dirname(os.path.realpath(order["argv"][0]))
    from pyspark import SparkContext

    context: Any = SparkContext
    initialize = context._do_init
    context._do_init = lambda sc, _master, *others: initialize(sc, order["master"], *others)
    sys.argv = order["argv"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
