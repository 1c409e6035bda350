"""The options of spark-submit and spark-sql, each as the Spark setting that it stands for."""

import os
import re
from dataclasses import dataclass, field

from paceline.dsl.inspect.conf_dir import read_properties
from paceline.init.draft import Draft
from paceline.init.secrets import Secrets
from paceline.init.shell.state import Step
from paceline.init.shell.values import Text, cut, known, partition, sketch, text_of

_SETTINGS = {
    "--master": "spark.master",
    "--deploy-mode": "spark.submit.deployMode",
    "--name": "spark.app.name",
    "--jars": "spark.jars",
    "--packages": "spark.jars.packages",
    "--exclude-packages": "spark.jars.excludes",
    "--repositories": "spark.jars.repositories",
    "--py-files": "spark.submit.pyFiles",
    "--files": "spark.files",
    "--archives": "spark.archives",
    "--driver-memory": "spark.driver.memory",
    "--driver-cores": "spark.driver.cores",
    "--driver-java-options": "spark.driver.extraJavaOptions",
    "--driver-library-path": "spark.driver.extraLibraryPath",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--executor-memory": "spark.executor.memory",
    "--executor-cores": "spark.executor.cores",
    "--num-executors": "spark.executor.instances",
    "--total-executor-cores": "spark.cores.max",
    "--queue": "spark.yarn.queue",
}
_VARIABLES = ("--hivevar", "--hiveconf", "--define", "-d")
_OWN = ("--class", "--properties-file", "-e", "-f", "-i", "--database")
_NOT_CARRIED = ("--proxy-user", "--principal", "--keytab", "--remote")
_SWITCHES = ("--verbose", "-v", "--supervise", "-S", "--silent", "--S")


@dataclass
class Options:
    """`rest` is the program and its arguments. `variables` are spark-sql's."""

    conf: dict[str, Text] = field(default_factory=dict)
    own: dict[str, Text] = field(default_factory=dict)
    variables: dict[str, Text] = field(default_factory=dict)
    rest: list[Text] = field(default_factory=list)


def read_options(step: Step, draft: Draft, secrets: Secrets) -> Options:
    """As in spark-submit, an option wins over `--conf`, and that over the properties file."""
    options, flags = Options(rest=step.words[1:]), {}
    while options.rest and sketch(options.rest[0]).startswith("-"):
        word = options.rest.pop(0)
        name, value = partition(word, "=") if sketch(word).startswith("--") else (word, None)
        option = re.sub(r"^-(?=hive)", "--", known(name) or sketch(name))
        if option in _SWITCHES:
            draft.note(step, f"{option} is left out")
            continue
        value = options.rest.pop(0) if value is None and options.rest else value or ()
        if option in _SETTINGS:
            flags[_SETTINGS[option]] = value
        elif option in ("--conf", "-c", *_VARIABLES):
            _add_pair(options.variables if option in _VARIABLES else options.conf, value, step, draft)
        elif option in _OWN:
            options.own[option] = value
        else:
            why = "Paceline has no such setting" if option in _NOT_CARRIED else "Spark 3.5 has no such option"
            draft.todo(step, f"{option} and its value are left out: {why}")
    stored = _properties(options.own.get("--properties-file"), step, draft)
    options.conf = (
        {key: secrets.from_setting(key, value) for key, value in stored.items()} | options.conf | flags
    )
    return options


def _add_pair(settings: dict[str, Text], pair: Text, step: Step, draft: Draft) -> None:
    at = sketch(pair).find("=")
    if key := known(cut(pair, 0, at) if at > 0 else pair) if at > 0 else None:
        settings[key] = cut(pair, at + 1)
    else:
        known(pair)
        draft.todo(step, "a setting is left out, since it is not of the form NAME=VALUE with a known name")


def _properties(file: Text | None, step: Step, draft: Draft) -> dict[str, Text]:
    if file is None:
        return {}
    name = known(file)
    try:
        found = read_properties(os.path.join(step.cwd, name or ""))
    except (OSError, ValueError):
        draft.todo(step, f"the properties file {name or ''} cannot be read; put its settings in spark.conf")
        return {}
    draft.note(step, f"{name} was read now, so later edits of it have no effect")
    return {key: text_of(value) for key, value in found.items()}
