"""The settings that Spark and Hadoop read from a configuration folder."""

import re
from pathlib import Path
from xml.etree import ElementTree

from paceline.dsl.errors import PipelineError

_PROPERTY = re.compile(r"\s*(spark\.[^\s=:]+)\s*[=:]?\s*(.*?)\s*")


def spark_defaults(folder: str | None) -> dict[str, str]:
    file = Path(folder, "spark-defaults.conf") if folder else None
    if file is None or not file.exists():
        return {}
    return read_properties(file)


def read_properties(file: str | Path) -> dict[str, str]:
    lines = re.sub(r"\\\n\s*", "", Path(file).read_text(encoding="utf-8-sig")).splitlines()
    return {match[1]: match[2] for match in map(_PROPERTY.fullmatch, lines) if match}


def core_site(folder: str | None) -> dict[str, str] | None:
    """None if the folder has no core-site.xml."""
    file = Path(folder, "core-site.xml") if folder else None
    if file is None or not file.exists():
        return None
    try:
        properties = ElementTree.parse(file).iter("property")
    except (OSError, ElementTree.ParseError) as error:
        raise PipelineError(f"Hadoop's settings in {file} cannot be read: {error}.") from None
    return {each.findtext("name", "").strip(): each.findtext("value", "") for each in properties}
