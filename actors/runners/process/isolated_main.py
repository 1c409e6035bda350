"""What spark-submit starts for an isolated script: the script, with a hard-coded master overridden.

It may run under the user's own Python, so it imports nothing of Paceline. The script's arguments come in
the environment, which keeps them out of the process list.
"""

import builtins
import json
import os
import runpy
import sys
import types
from typing import Any


def main() -> None:
    spec = json.loads(os.environ.pop("PACELINE_SCRIPT"))
    sys.argv = spec["argv"]
    path = sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    from pyspark import SparkContext

    context: Any = SparkContext
    initialize = context._do_init

    def initialize_privately(sc: Any, _master: object, *others: object) -> None:
        initialize(sc, spec["master"], *others)
        gateway, token = sc._gateway, sc._gateway.gateway_parameters.auth_token
        gateway.jvm.paceline.Callbacks.keepToken(gateway.java_gateway_server.getGateway(), token)
        gateway.callback_server_parameters.auth_token = token

    context._do_init = initialize_privately
    context.uiWebUrl = property(lambda sc: sc._jvm.paceline.UiFilter.address(sc._jsc.sc()))
    with open(path, "rb") as file:
        source = file.read()
    beside = os.path.dirname(os.path.abspath(__file__))
    runpy.run_path(os.path.join(beside, "findings.py"))["Findings"](spec["scratch"]).watch()
    runpy.run_path(os.path.join(beside, "local_ports.py"))["keep_local"](spec["ports"])
    runpy.run_path(os.path.join(beside, "python_writes.py"))["watch"](spec["scratch"])
    # Not runpy, which would take `__main__` away again before the script's threads and exit handlers end.
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__dict__.update(__file__=path, __builtins__=builtins, __cached__=None)
    exec(compile(source, path, "exec", dont_inherit=True), script.__dict__)


if __name__ == "__main__":
    main()
