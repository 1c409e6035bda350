"""Which applications run their Python functions in the JVM, and getting GraalPy ready for them."""

import os
import shutil
from collections import defaultdict
from functools import partial
from pathlib import Path

from paceline.actors.session.java import java_environment, major_version
from paceline.actors.session.spec import Tell, session_settings
from paceline.actors.spark.functions import artefacts
from paceline.controller.function_choice import FunctionChoice, choose
from paceline.controller.timing import Conditions, Observation
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.store.history import history_of

_WITHOUT = "Python functions will run in CPython."


def function_choices(pipeline: Pipeline, state: Path, conditions: Conditions) -> dict[str, FunctionChoice]:
    """By id, for the applications that ask."""
    asking = [each for each in pipeline.applications if each.functions != "python"]
    recorded: defaultdict[str, list[Observation]] = defaultdict(list)
    if any(each.functions == "auto" for each in asking):
        for observation in history_of(pipeline, state, conditions).observations:
            recorded[observation.application].append(observation)
    return {each.id: choose(each, recorded[each.plain_id], conditions) for each in asking}


def fetch_graalpy(pipeline: Pipeline, tell: Tell) -> None:
    """If the pipeline asks for it. Without it the functions run in CPython, so a failure is only told."""
    conf = session_settings(pipeline).conf
    if artefacts.FOLDER_KEY not in conf or not artefacts.missing(Path(conf[artefacts.FOLDER_KEY])):
        return
    try:
        folder, settings = Path(conf[artefacts.FOLDER_KEY]), conf.get("spark.jars.ivySettings")
        artefacts.fetch(folder, _suitable_java(), settings, partial(tell, "download"))
    except (PipelineError, OSError) as error:
        tell("functions", f"{error} {_WITHOUT}")


def graalpy_findings(pipeline: Pipeline) -> tuple[list[str], list[str]]:
    """For `doctor`: the faults and the warnings of this machine."""
    if not (named := session_settings(pipeline).conf.get(artefacts.FOLDER_KEY)):
        return [], []
    folder = Path(named)
    if damaged := artefacts.damaged(folder):
        return [f"{', '.join(damaged)} in {folder} cannot be read. Remove it, and it is fetched again."], []
    try:
        _suitable_java()
    except PipelineError as error:
        return [], [f"{error} {_WITHOUT}"]
    if artefacts.missing(folder):
        return [], [
            f"GraalPy is not in {folder} yet. `paceline up` or the first run that needs it fetches it."
        ]
    return [], []


def _suitable_java() -> str:
    java = shutil.which("java", path=java_environment(os.environ).get("PATH")) or "java"
    if (version := major_version(java)) not in artefacts.JAVAS:
        raise PipelineError(f'"functions" needs Java 17 or 21, and {java} is Java {version}.')
    return java
