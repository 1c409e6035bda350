"""This package's Java files.

`jvm/common` and `jvm/files` are for every Spark session and its executors, `jvm/writes` for every driver, and
`jvm/session` for the shared one, with `jvm/functions` if an application asks for that. `jvm/versions` holds
the calls that differ between the releases of Spark.
"""

import re
from pathlib import Path

from paceline.system.spark_release import installed_release

SOURCES = Path(__file__).with_name("jvm")


def source_of(file: Path) -> str:
    """With its imports as the installed Spark names them."""
    text = file.read_text()
    for old, new in installed_release().java_imports.items():
        text = re.sub(rf"^import {re.escape(old)}\b", f"import {new}", text, flags=re.MULTILINE)
    return text
