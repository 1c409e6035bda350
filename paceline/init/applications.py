"""A step of the script as an application."""

import glob
import os
import re

from paceline.dsl.errors import PipelineError
from paceline.dsl.locations import is_uri, local_path
from paceline.dsl.parse.reading import read_text
from paceline.init.draft import Draft, Entry, Session
from paceline.init.masters import is_cluster, take_master
from paceline.init.options import Options, read_options
from paceline.init.secrets import Secrets
from paceline.init.shell.programs import JOB, name_of
from paceline.init.shell.state import Step
from paceline.init.shell.values import Text, join, known, only_parameter, sketch, split, text_of

UNKNOWN = "FILL-IN"
_SIZES = {
    "spark.executor.instances": "executors",
    "spark.executor.cores": "cores",
    "spark.executor.memory": "memory",
    "spark.driver.memory": "driver-memory",
}
_FILE_LISTS = {"spark.submit.pyFiles": "py-files", "spark.files": "files"}
_CLUSTER_VARIABLE = re.compile(
    r"PATH|JAVA_HOME|(SPARK|HADOOP|HIVE)_HOME|YARN_CONF_DIR|SPARK_(LOCAL_IP|MASTER\w*)"
)
_LAUNCH_VARIABLE = re.compile(
    r"HADOOP_(CONF_DIR|USER_NAME)|SPARK_(SUBMIT_OPTS|DIST_CLASSPATH|LOCAL_DIRS)|_?JAVA_\w*OPT\w+"
)
_INTERPRETERS = re.compile(r"python[0-9.]*|bash|sh|Rscript|perl|node")


def entry_for(step: Step, draft: Draft, secrets: Secrets) -> Entry:
    entry = Entry(step, "")
    if step.kind == "job":
        _job(entry, read_options(step, draft, secrets), draft)
    else:
        _command(entry, draft)
    if step.cwd != draft.folder:
        entry.keys["cwd"] = draft.path(step, ".")
    if step.timeout:
        entry.keys["timeout"] = step.timeout
    if env := _environment(step, draft):
        entry.keys["env"] = env
    return entry


def _command(entry: Entry, draft: Draft) -> None:
    step, words = entry.step, list(entry.step.words)
    if "/" in sketch(words[0]) and (program := known(words[0])):
        path = draft.path(step, program)
        words[0] = (path if "/" in path else f"./{path}",)
    entry.keys["command"] = words
    named = (
        words[1]
        if words[1:] and _INTERPRETERS.fullmatch(name_of(words[0])) and "." in sketch(words[1])
        else words[0]
    )
    entry.id = f"shell-{step.line}" if step.kind == "shell" else os.path.splitext(name_of(named))[0]
    if JOB.search(sketch(join(words))) or name_of(words[0]) in ("pyspark", "spark-shell"):
        draft.note(step, "this stays a command; a Spark that it starts is its own, and not Paceline's")


def _job(entry: Entry, options: Options, draft: Draft) -> None:
    step, conf = entry.step, options.conf
    if name_of(step.words[0]).endswith("sql"):
        _sql(entry, options, draft)
    else:
        _program(entry, options, draft)
    for key in [key for key in conf if key.startswith("spark.yarn.appMasterEnv.")]:
        step.env[key.rpartition(".")[2]] = conf.pop(key)
    master = take_master(conf, step, draft)
    _python(entry, conf, draft, is_cluster(master))
    if "TZ" in step.env:
        conf.setdefault("spark.sql.session.timeZone", step.env["TZ"])
        draft.note(step, "$TZ reaches the job and Spark SQL, but not the shared session's JVM")
    entry.session = Session(conf=conf, master=master)
    for key, name in _SIZES.items():
        if size := _fixed(conf.pop(key, ()), key, step, draft):
            entry.session.sizes[name] = size
    entry.session.packages = _items(conf.pop("spark.jars.packages", ()), "packages", step, draft)
    # A conf-dir may also hold YARN's settings.
    homes = (
        "SPARK_CONF_DIR",
        *(("HADOOP_CONF_DIR", "YARN_CONF_DIR") if sketch(master or ()) == "yarn" else ()),
    )
    home = next((name for name in homes if name in step.env), homes[0])
    if folder := _fixed(step.env.pop(home, ()), home, step, draft):
        entry.session.conf_dir = draft.path(step, folder)
    _files(entry, conf, draft)


def _fixed(value: Text, what: str, step: Step, draft: Draft) -> str:
    """For a key that takes no template."""
    found = known(value)
    if found is None:
        draft.todo(
            step, f"the value of {what} is not known; write it in, or give its variable with init --set"
        )
    return found or ""


def _items(value: Text, what: str, step: Step, draft: Draft) -> list[str]:
    return [item for each in split(value, ",") if (item := _fixed(each, what, step, draft).strip())]


def _local(written: str) -> str | None:
    return (
        local_path(re.sub(r"^local:", "file:", written))
        if is_uri(written) or written.startswith("local:")
        else written
    )


def _matches(pattern: str, step: Step, draft: Draft) -> list[str]:
    found = sorted(glob.glob(pattern, root_dir=step.cwd)) if glob.has_magic(pattern) else []
    if found:
        draft.note(step, f"{pattern} was matched against the files that are there now")
    return found or [pattern]


def _files(entry: Entry, conf: dict[str, Text], draft: Draft) -> None:
    """Local files get the application's keys. Those that Spark must fetch stay in its settings."""
    step = entry.step
    for key in ("spark.jars", "spark.archives", *_FILE_LISTS):
        kept = []
        for item in _items(conf.pop(key, ()), key, step, draft):
            path = _local(item)
            for each in [] if path is None else _matches(path, step, draft):
                if (
                    key in _FILE_LISTS
                    and "#" not in each
                    and not (entry.keys["path"].lower().endswith((".jar", ".r")) and "py" in key)
                ):
                    entry.keys.setdefault(_FILE_LISTS[key], []).append(draft.path(step, each))
                else:
                    kept.append(os.path.normpath(os.path.join(step.cwd, each)))
            kept += [item] if path is None else []
        if kept:
            conf[key] = (",".join(kept),)
        if key in _FILE_LISTS and kept:
            draft.todo(
                step,
                f"{key} names a file that is remote or renamed; copy it here and list it under "
                f"{_FILE_LISTS[key]}",
            )


def _program(entry: Entry, options: Options, draft: Draft) -> None:
    step = entry.step
    program, *arguments = options.rest or [(UNKNOWN,)]
    written = (
        _fixed(program, "the job's path", step, draft) or f"{UNKNOWN}/{name_of(program).replace('$', '_')}"
    )
    path = _local(written)
    if path is None:
        draft.todo(step, f"Paceline runs local files; copy {written} here, and correct the path")
    matches = _matches(path or os.path.basename(written), step, draft)
    entry.keys["path"] = draft.path(step, matches[0])
    entry.id = os.path.splitext(os.path.basename(matches[0]))[0]
    if main_class := _fixed(options.own.get("--class", ()), "--class", step, draft):
        if written.endswith(".py"):
            draft.note(step, "--class is left out; it means nothing for a Python script")
        else:
            entry.keys["class"], entry.id = main_class, main_class.rpartition(".")[2]
    if not options.rest or not written.lower().endswith((".py", ".r", ".jar")):
        draft.todo(step, "the job is not a .py, .R or .jar file; check its path, and the options before it")
    if matches[1:] or any(each in step.globs for each in arguments):
        draft.todo(
            step,
            "the shell made an argument of each file that a pattern matched; the job now gets the pattern",
        )
    if step.stdin is not None:
        draft.todo(step, "the job read text as its standard input, which it now lacks")
    if options.variables or options.own.keys() - {"--class", "--properties-file"}:
        draft.todo(step, "it has options of spark-sql, which are left out")
    entry.keys["args"] = arguments


def _sql(entry: Entry, options: Options, draft: Draft) -> None:
    """Spark looks a `${name}` up in its settings, so spark-sql's variables become those."""
    step, own = entry.step, options.own
    entry.id, entry.sql = f"sql-{step.line}", own.get("-e", step.stdin)
    entry.keys["path"] = UNKNOWN + ".sql"
    if "-f" in own and (name := _fixed(own["-f"], "-f", step, draft)):
        entry.id, entry.sql = os.path.splitext(os.path.basename(name))[0], None
        entry.keys["path"], text = draft.path(step, name), _sql_text(name, step, draft)
        if text is not None and (not name.lower().endswith(".sql") or {"-i", "--database"} & own.keys()):
            draft.note(step, f"{name} is copied to a .sql file, so later edits of it have no effect")
            entry.sql = text_of(text)
        elif text:
            draft.read_templates.append(text)
            if re.search(r"\{(today|quality|[io][0-9]+)\b[^{}]*\}", text):
                draft.todo(
                    step,
                    f"Paceline would fill {{today}}, {{quality}} or a port in {name}; use another name there",
                )
    if entry.sql is not None:
        start = _fixed(own.get("-i", ()), "-i", step, draft)
        lead = text_of(_sql_text(start, step, draft) or "", "\n;\n") if start else ()
        database = text_of("USE ", *own["--database"], ";\n") if "--database" in own else ()
        entry.sql = text_of(*database, *lead, *entry.sql)
        if re.search(r"^\s*\$\s*$", sketch(entry.sql), re.MULTILINE):
            known(entry.sql)
    if options.rest or ("-f" not in own and entry.sql is None):
        draft.todo(step, "spark-sql has no SQL that can be read, or arguments that it does not take")
    for name, value in options.variables.items():
        options.conf.setdefault(name, value)
    options.conf.setdefault("spark.sql.catalogImplementation", ("hive",))


def _sql_text(name: str, step: Step, draft: Draft) -> str | None:
    try:
        return read_text(os.path.join(step.cwd, name))
    except PipelineError as error:
        draft.todo(step, f"{name} {error.faults[0].message}")
        return None


def _python(entry: Entry, conf: dict[str, Text], draft: Draft, on_cluster: bool) -> None:
    env = entry.step.env
    choices = [
        conf.pop(f"spark.{name}", ())
        for name in ("pyspark.driver.python", "pyspark.python", "executorEnv.PYSPARK_PYTHON")
    ]
    choices += [env.pop(name, ()) for name in ("PYSPARK_DRIVER_PYTHON", "PYSPARK_PYTHON")]
    if on_cluster and {"spark.archives", "spark.yarn.dist.archives"} & conf.keys():
        # A relative path leads into an archive, which only the executors unpack.
        if packed := [each for each in choices if re.match(r"[^/$][^/]*/", sketch(each))]:
            conf["spark.pyspark.python"] = packed[0]
        choices = [each for each in choices if each not in packed]
    if not any(choices) or not entry.keys["path"].endswith(".py"):
        return
    python = known(next(filter(None, choices))) or ""
    if "/" in python and python not in ("/usr/bin/python3", "/usr/bin/python"):
        path = draft.path(entry.step, python)
        entry.keys["python"] = path if "/" in path else f"./{path}"
    else:
        draft.note(
            entry.step, "the job runs on Paceline's own Python; `python` with `isolated` names another"
        )


def _environment(step: Step, draft: Draft) -> dict[str, object]:
    env: dict[str, object] = {}
    for name, value in step.env.items():
        parameter = only_parameter(value)
        if name == "PATH" or (step.kind == "job" and _CLUSTER_VARIABLE.fullmatch(name)):
            draft.note(
                step,
                f"${name} is left "
                f"out{'; set it before starting paceline' if name in ('PATH', 'JAVA_HOME') else ''}",
            )
            continue
        if step.kind == "job" and _LAUNCH_VARIABLE.fullmatch(name):
            advice = (
                "name the folder as spark.conf-dir"
                if name == "HADOOP_CONF_DIR"
                else "set it before starting paceline"
            )
            draft.todo(step, f"${name} is read when Spark starts, which is now before any job; {advice}")
        if parameter and parameter.key == name and parameter.secret:
            env[name] = {"from-env": name}
        elif name == "PYTHONPATH":
            own = [
                each for each in split(value, ":") if each and not re.search(r"py4j|^\$/python", sketch(each))
            ]
            env |= {name: join(own, ":")} if own else {}
        else:
            env[name] = value
    return env


def name_entries(entries: list[Entry]) -> None:
    taken: set[str] = set()
    for entry in entries:
        labels = (
            each for each in entry.step.labels if each.isdigit() or each.lower() not in entry.id.lower()
        )
        words = re.sub(r"[^\w-]+", "-", "-".join((entry.id, *labels))).strip("-")[:80] or "step"
        candidates = (words if number == 1 else f"{words}-{number}" for number in range(1, len(entries) + 2))
        entry.id = next(each for each in candidates if each.lower() not in taken)
        taken.add(entry.id.lower())
