"""Divides Spark settings between the shared session, each job's `conf`, and jobs' own sessions."""

import re
from contextlib import suppress

from paceline.dsl.check.spark_keys import scope_of
from paceline.dsl.schema.values import memory
from paceline.init.draft import Draft, Entry, Session
from paceline.init.masters import share_master
from paceline.init.shell.values import Text

# They change no result, so a job that did not ask for one may have it.
_HARMLESS = re.compile(
    r"spark\.((memory|network|rpc|shuffle|ui|eventLog|kryoserializer|locality|broadcast|speculation|reducer)\b.*"
    r"|\w+\.(memoryOverhead\w*|maxResultSize|heartbeatInterval)|jars\.(repositories|ivy))"
)
_AT_START = (
    "spark.jars",
    "spark.executor.",
    "spark.archives",
    "spark.pyspark.",
    "spark.yarn.",
    "spark.cores.",
)


def share_sessions(draft: Draft) -> None:
    jobs = {entry: entry.session for entry in draft.entries if entry.session}
    if not jobs:
        return
    shared = draft.session
    share_master(draft, list(jobs.values()))
    for entry, own in jobs.items():
        _offer_settings(entry, own, list(jobs.values()), draft)
    packages = list(dict.fromkeys(each for own in jobs.values() for each in own.packages))
    artifacts = [each.rpartition(":")[0] for each in packages]
    shared.packages = [
        each for each, name in zip(packages, artifacts, strict=True) if artifacts.count(name) == 1
    ]
    folders = {own.conf_dir for own in jobs.values()}
    shared.conf_dir = folders.pop() if len(folders) == 1 else None
    for entry, own in jobs.items():
        _place(entry, own, draft)


def _is_sql(entry: Entry) -> bool:
    return str(entry.keys["path"]).lower().endswith(".sql") or entry.sql is not None


def _offer_settings(entry: Entry, own: Session, sessions: list[Session], draft: Draft) -> None:
    shared = draft.session.conf
    for key, value in own.conf.items():
        if scope_of(key) == "application" or key in shared:
            continue
        values = {each.conf.get(key) for each in sessions}
        if values == {value}:
            shared[key] = value
        elif values == {value, None} and (_HARMLESS.fullmatch(key) or _is_sql(entry)):
            shared[key] = value
            draft.note(entry.step, f"{key} now holds for all jobs, which share one Spark session")


def _place(entry: Entry, own: Session, draft: Draft) -> None:
    shared, keys = draft.session, entry.keys
    conf = {key: value for key, value in own.conf.items() if shared.conf.get(key) != value}
    packages = [each for each in own.packages if each not in shared.packages]
    reasons = [key for key in conf if scope_of(key) != "application"]
    reasons += [*packages, *(["python"] if "python" in keys else [])]
    reasons += ["SPARK_CONF_DIR"] if own.conf_dir != shared.conf_dir else []
    reasons += ["--master"] if own.master else []
    is_jar = str(keys["path"]).lower().endswith(".jar")
    is_r = str(keys["path"]).lower().endswith(".r")
    if reasons and (is_r or _is_sql(entry)):
        language = "R" if is_r else "SQL"
        draft.todo(
            entry.step,
            f"{language} runs in the shared session, and other jobs differ in {', '.join(reasons)}; "
            "choose for all",
        )
    elif is_jar or reasons:
        if not is_jar:
            keys["isolated"] = True
            entry.comments.append(
                f"It has a Spark session of its own, since the others differ in {', '.join(reasons)}."
            )
        _own_session(entry, own, conf, packages, draft)
    if "isolated" not in keys and not is_jar:
        _grow(entry, own, draft)
        if set(own.packages) != set(shared.packages):
            draft.note(
                entry.step, "the job also gets the packages of the others, which share its Spark session"
            )
    if conf:
        keys["conf"] = conf


def _own_session(
    entry: Entry, own: Session, conf: dict[str, Text], packages: list[str], draft: Draft
) -> None:
    jars = str(conf["spark.jars"][0]).split(",") if "spark.jars" in conf else []
    if jars and all(each.startswith("/") for each in jars):
        entry.keys["jars"] = [draft.path(entry.step, each) for each in jars]
        del conf["spark.jars"]
    at_start = {key: conf.pop(key) for key in list(conf) if key.startswith(_AT_START)}
    folder = own.conf_dir if own.conf_dir != draft.session.conf_dir else None
    if block := session_keys(Session(own.sizes, packages, at_start, folder, own.master)):
        entry.keys["spark"] = block


def _grow(entry: Entry, own: Session, draft: Draft) -> None:
    sizes = draft.session.sizes
    for name, size in own.sizes.items():
        if sizes.setdefault(name, size) != size:
            draft.note(
                entry.step, f"the jobs share one Spark session, with the largest {name} that any asked for"
            )
            with suppress(ValueError):  # Loading the file names a size that is none.
                sizes[name] = max(sizes[name], size, key=memory if "memory" in name else int)


def session_keys(session: Session) -> dict[str, object]:
    sizes = {name: int(size) if size.isdecimal() else size for name, size in session.sizes.items()}
    keys: dict[str, object] = {"master": session.master, **sizes, "packages": session.packages}
    keys |= {"conf-dir": session.conf_dir, "conf": session.conf}
    return {key: value for key, value in keys.items() if value}
