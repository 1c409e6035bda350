"""What an application is (a script, a SQL file, a JAR or a command), and the keys that go with that."""

import os
import shutil

from paceline.dsl import templates
from paceline.dsl.build.parameters import Scope
from paceline.dsl.build.settings import anchor_program, spark_settings
from paceline.dsl.check.spark_keys import scope_of
from paceline.dsl.copying import replace
from paceline.dsl.inspect.jars import check_jars, find_main_class
from paceline.dsl.locations import absolute, existing, local_path
from paceline.dsl.pipeline import Application, Kind
from paceline.dsl.schema.findings import Findings, Position, Positioned
from paceline.dsl.schema.sections import Section

_SPARK_ONLY = ("class", "jars", "isolated", "spark", "python", "conf", "py-files", "files")
_R_SHARES = "an R script always runs in the shared Spark session"
_BY_SUFFIX: dict[str, Kind] = {"jar": "jar", "sql": "sql", "r": "r"}
_FOREIGN: dict[Kind, dict[str, str]] = {
    "python": {"class": "is for a JAR, and this application is a script"},
    "r": {
        "class": "is for a JAR, and this application is an R script",
        **dict.fromkeys(
            ("python", "py-files"), "is for a PySpark script, and this application is an R script"
        ),
        "jars": f"{_R_SHARES}; give all applications spark.jars in the top-level spark.conf",
        "spark": f"{_R_SHARES}; move these settings to the top-level spark block",
    },
    "jar": dict.fromkeys(("python", "py-files"), "is for a PySpark script, and this application is a JAR"),
    "sql": {
        "args": "a SQL file has no arguments; write {quality} and parameters in the file itself",
        **dict.fromkeys(
            ("class", "jars", "spark", "python", "py-files"),
            "is not for a SQL file, which runs in the shared session",
        ),
    },
    "command": {
        "path": 'give either "path" or "command"',
        "args": '"command" is the whole argument list; put the arguments there',
        **dict.fromkeys(_SPARK_ONLY, "is for a Spark application, and a command has no Spark session"),
    },
}
_NOUNS = {"python": "script", "r": "script", "jar": "JAR", "sql": "SQL file"}
_ISOLATE = 'needs a Spark session of its own: add "isolated": true'
_NEED_ISOLATION = {
    "jars": f"{_ISOLATE}, or give all applications spark.jars in the top-level spark.conf",
    "spark": f"{_ISOLATE}, or move these settings to the top-level spark block",
    "python": _ISOLATE,
}


def kind_of(keys: Section) -> Kind:
    if keys.get("command") or "command" in keys.damaged:
        return "command"
    _, dot, suffix = keys.get("path", "").lower().rpartition(".")
    return _BY_SUFFIX.get(suffix, "python") if dot else "python"


def applicable(keys: Section, own: Section, findings: Findings) -> Section:
    """Without the keys that its kind cannot take: faults if they are its `own`, ignored if defaults."""
    kind = kind_of(keys)
    if kind != "command" and "path" in keys.damaged:
        return keys.without("jars", "spark", "python", "conf")
    refused = dict(_FOREIGN[kind])
    if kind == "jar" and keys.get("isolated") is False:
        refused["spark"] = _NEED_ISOLATION["spark"]
    if kind == "sql" and keys.get("isolated"):
        refused["isolated"] = "a SQL file always runs in the shared Spark session"
    if kind == "r" and keys.get("isolated"):
        refused["isolated"] = f'{_R_SHARES}; for one of its own, run spark-submit as a "command"'
    if kind == "python" and not keys.get("isolated") and "isolated" not in keys.damaged:
        refused |= _NEED_ISOLATION
    if (kind != "python" or keys.get("isolated")) and keys.get("functions") != "python":
        refused["functions"] = "is for a PySpark script in the shared Spark session"
    for key, message in refused.items():
        if own.get(key) not in (None, [], {}) or (key == "path" and keys.get(key)):
            findings.add(keys.place_of(key), message)
    return keys.without(*refused)


def with_program(application: Application, keys: Section, scope: Scope, findings: Findings) -> Application:
    """Add what is run, and the session that it is run in."""
    kind = kind_of(keys)
    if kind == "command":
        return replace(application, kind=kind, args=_command(keys, findings))
    path = _path(keys, _NOUNS[kind], findings)
    jars = [Positioned(_jar(each.value, each.place, findings), each.place) for each in keys.items("jars")]
    jar_paths = tuple(dict.fromkeys(each.value for each in jars))
    main_class = None
    if kind == "jar":
        jars.insert(0, Positioned(path, keys.place_of("path")))
        if any(each.value and not os.path.exists(each.value) for each in jars):
            main_class = keys.get("class")
        elif not keys.damaged:  # A misspelt key may be `class` or `jars`.
            given = Positioned(keys.get("class"), keys.place_of("class" if keys.get("class") else "path"))
            main_class = find_main_class([path, *jar_paths], given, findings)
    check_jars([each for each in jars if os.path.exists(each.value)], main_class, findings)
    isolated = keys.get("isolated", kind == "jar")
    if not isolated and "isolated" not in keys.damaged:
        _check_shared_conf(keys, findings)
    return replace(
        application,
        kind=kind,
        path=path,
        args=() if kind == "sql" else application.args,
        main_class=main_class,
        jars=jar_paths,
        isolated=isolated,
        spark=spark_settings(keys.get("spark"), scope, findings) if keys.get("spark") else None,
        python=_python(keys, findings),
        functions=keys.get("functions", "python"),
    )


def _path(keys: Section, noun: str, findings: Findings) -> str:
    path, place = keys.get("path"), keys.place_of("path")
    if path is None:
        if "path" not in keys.damaged:
            findings.add(place, '"path" is required: the script, SQL file or JAR to run; or give "command"')
        return ""
    return (
        _jar(path, place, findings)
        if noun == "JAR"
        else existing(path, place, noun, os.path.isfile, findings)
    )


def _jar(written: str, place: Position, findings: Findings) -> str:
    local = local_path(written)
    if findings.jars_required or local is None or os.path.exists(path := absolute(local, place.folder)):
        return existing(written, place, "JAR", os.path.isfile, findings)
    findings.unbuilt_jars.append(path)
    findings.warn(place, f"there is no JAR at {path} yet; build it before a run")
    return path


def _check_shared_conf(keys: Section, findings: Findings) -> None:
    for key, each in keys.named("conf").items():
        if scope_of(key) != "application":
            unless = "" if kind_of(keys) == "r" else ', unless the application is "isolated": true'
            findings.add(
                each.place,
                f"only a new Spark context can take this setting; "
                f"it belongs in the top-level spark.conf{unless}",
            )


def _command(keys: Section, findings: Findings) -> tuple[str, ...]:
    """A bare name is not looked for: it need only be on the PATH of the process that runs it."""
    place = keys.place_of("command")
    words = anchor_program(keys.get("command", ()), place)
    if not words or templates.references(words[0], {}):
        return words
    if "/" in words[0]:
        _executable(words[0], place, findings)
    elif os.path.isfile(os.path.join(place.folder, words[0])) and not shutil.which(words[0]):
        findings.add(place, f'"{words[0]}" is not on PATH; did you mean "./{words[0]}"?')
    return words


def _python(keys: Section, findings: Findings) -> str | None:
    written, place = keys.get("python"), keys.place_of("python")
    if written is None:
        return None
    if "/" in written:
        return _executable(written, place, findings)
    found: str | None = shutil.which(written)
    if found is None:
        findings.add(place, f'there is no program "{written}" on PATH')
    return found and os.path.abspath(found)


def _executable(written: str, place: Position, findings: Findings) -> str:
    path = existing(written, place, "program", os.path.isfile, findings)
    if path and not os.access(path, os.X_OK):
        findings.add(place, f"{path} is not executable; chmod +x makes it so")
    return path
