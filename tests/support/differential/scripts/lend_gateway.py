"""Saves the environment that spark-submit gives a script, and keeps the JVM alive until it is killed."""

import json
import os
import signal
import sys
from pathlib import Path

Path(sys.argv[1] + ".part").write_text(json.dumps(dict(os.environ)))
os.rename(sys.argv[1] + ".part", sys.argv[1])
signal.pause()
