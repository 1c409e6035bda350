"""Everything that decides what an application writes, as named digests.

A digest's name is how a user is told what changed. No value is stored, and a secret enters a digest only
through a salted slow hash.
"""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import accumulate

from paceline.dsl.check.spark_keys import result_settings
from paceline.dsl.errors import PipelineError
from paceline.dsl.invocation import Invocation, fill
from paceline.dsl.pipeline import Application, Backfill, Day, FromEnvironment, Pipeline, SparkSettings
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.selection import with_ancestors
from paceline.dsl.templates import item_values
from paceline.store.reuse.code import code_files, command_files, content_digest, jar_files
from paceline.store.state import digest
from paceline.system.spark_release import installed_release

MISSING = "missing"


@lru_cache(maxsize=256)
def _slow_hash(secret: str, salt: bytes) -> str:
    return hashlib.scrypt(secret.encode(errors="surrogatepass"), salt=salt, n=2**14, r=8, p=1).hex()


def _session_texts(block: str, spark: SparkSettings) -> dict[str, list[str]]:
    """A session's master, size and tuning change no result."""
    archives = [*spark.archives, *map(content_digest, spark.local_archives)]
    return {
        **({f"{block} archives": archives} if archives else {}),
        f"{block} packages": list(spark.packages),
        f"{block} conf-dir": [content_digest(spark.conf_dir) if spark.conf_dir else ""],
        **{f"{block} conf {key}": [each] for key, each in result_settings(spark.conf).items()},
    }


def _item_texts(application: Application) -> list[str]:
    return [f"{name}={text}" for name, text in sorted(item_values(application.item).items())]


def _place_texts(application: Application) -> list[str]:
    return [application.copy_of or application.plain_id, *(each.location for each in application.outputs)]


def _day_key(key: str, value: str) -> str:
    return digest(f"{key} {value}")


def possible_keys(application_id: str, locations: Sequence[str], backfill: Backfill | None) -> list[str]:
    """What `Fingerprints.key` may be for an application that replaces these outputs, given only a journal.

    A `for-each` copy is keyed by the id in the file, which ends at one of the dots in its own.
    """
    plain_id, *day = backfill.day_of(application_id) if backfill else (application_id,)
    names = accumulate(plain_id.split("."), "{}.{}".format)
    keys = [digest(repr([[text] for text in (name, *locations)])) for name in names]
    return keys + [_day_key(key, value) for key in keys for value in day]


class Fingerprints:
    """Describes the applications of one pipeline as they are at the moment of asking."""

    def __init__(self, pipeline: Pipeline, environ: Mapping[str, str]) -> None:
        self.pipeline = pipeline
        self.secrets = secret_values(pipeline, environ)
        self._search_path = environ.get("PATH")
        # Only what the pipeline names is kept. `plan` may be asked without it.
        self._environ = {
            value.name: environ.get(value.name, "")
            for application in pipeline.applications
            for value in application.env.values()
            if isinstance(value, FromEnvironment)
        }

    def key(self, application: Application) -> str:
        """Where its result is stored. Days of a backfill that would share a place get one each."""
        key = self.plain_key(application)
        return _day_key(key, application.day.value) if application.day and self._key_counts[key] > 1 else key

    def has_key_of_its_day(self, application: Application, day: Day) -> bool:
        """Whether a run of any other day would store an append's result elsewhere."""
        if self._key_counts[self.plain_key(application)] > 1:
            return False
        copies = sum(each.plain_id == day.application for each in self.pipeline.applications)
        return copies > 1 or any(day.value in text for text in self._call_texts(application))

    @cached_property
    def _key_counts(self) -> Counter[str]:
        keys: Counter[str] = Counter()
        for application in self.pipeline.applications:
            with suppress(PipelineError):  # a rendered file that has gone bad fails its own application
                keys[self.plain_key(application)] += 1
        return keys

    def plain_key(self, application: Application) -> str:
        """Names the place of the application's stored result: one for each set of outputs.

        An append, or an application with no outputs, replaces nothing, so it has a result for each set of
        arguments: going back to yesterday's parameters must not append yesterday again.

        A `for-each` copy is known by its item and not by its number, which changes with the list's order.
        """
        texts = _place_texts(application)
        if application.appends or not application.outputs:
            texts += self._call_texts(application)
        elif any(output.accumulates for output in application.outputs):
            texts += _item_texts(application)  # copies may update one table
        return self._key_of(texts)

    def lineage(self, application: Application) -> str:
        """Of an append: its arguments, and those of all that it follows on its own day."""
        return self._lineages[application.id] if application.appends else ""

    def call_key(self, application: Application) -> str:
        """Of what it is given and where it writes, whatever its level."""
        return self._key_of([*_place_texts(application), *self._call_texts(application)])

    def origin(self, application: Application) -> str:
        """Of an append: the pipeline's files, and what it reads and writes."""
        if not application.appends:
            return ""
        files = (each if isinstance(each, str) else repr(each) for each in self.pipeline.sources)
        texts = (*_place_texts(application), *self._inputs(application), *_item_texts(application))
        return self._key_of([*files, *texts])

    @cached_property
    def _lineages(self) -> dict[str, str]:
        needed = with_ancestors(
            self.pipeline, {each.id for each in self.pipeline.applications if each.appends}
        )
        lineages: dict[str, str] = {}
        for each in (each for each in self.pipeline.applications if each.id in needed):
            texts = [*_place_texts(each), *sorted(map(lineages.__getitem__, each.plain_upstream.values()))]
            with suppress(PipelineError):  # as for the keys
                texts += self._call_texts(each)
            lineages[each.id] = self._key_of(texts)
        return lineages

    def _call_texts(self, application: Application) -> list[str]:
        """What it is given, whatever its level."""
        first = application.levels[0] if application.levels else ""
        blank = dict.fromkeys(first, "") if isinstance(first, Mapping) else ""
        call = self._fill(replace(application, levels=(blank,) if application.levels else ()), 1)
        named = (text for each in (call.env, call.conf, call.rendered) for _, text in sorted(each.items()))
        return [application.path, *self._inputs(application), *call.args, *_item_texts(application), *named]

    def _key_of(self, texts: Sequence[str]) -> str:
        return digest(repr([self._replace_secrets(text, None) for text in texts]))

    def setting(self, application: Application, level: int, salt: bytes) -> str:
        setting = application.levels[level - 1] if application.levels else None
        pairs = sorted(setting.items()) if isinstance(setting, Mapping) else [("", setting)]
        return self._digest(salt, *(f"{name}={value}" for name, value in pairs))

    def settings(self, application: Application, level: int, salt: bytes) -> dict[str, str]:
        call = self._fill(application, level)
        texts = {
            "the script's path": [application.path],
            "the list of inputs": self._inputs(application),
            "the way of writing outputs": [f"{each.kind} {each.write}" for each in application.outputs],
            "the argument list": list(call.args),
            "cwd": [application.cwd],
            "py-files": list(application.py_files),
            **{f"env {name}": [value] for name, value in call.env.items()},
            **{f"conf {key}": [value] for key, value in call.conf.items()},
            **{
                f"file {file.path}": [call.rendered[file.path] if file.render else content_digest(file.path)]
                for file in application.files
            },
        }
        if application.kind == "command":
            texts |= self._command_texts(application, level, call)
        elif application.uses_spark:
            texts |= self._spark_texts(application)
        if application.kind == "sql":
            texts["the SQL text"] = [call.rendered[application.path]]
        for each in application.sampled_at(level):
            texts[f"the sample of input {each.port}"] = [
                repr((each.shares[level - 1], each.seed, each.format))
            ]
        if application.item is not None:
            texts["the for-each item"] = _item_texts(application)
        return {name: self._digest(salt, *parts) for name, parts in texts.items()}

    def _command_texts(self, application: Application, level: int, call: Invocation) -> dict[str, list[str]]:
        files = command_files(self.pipeline, application, level)
        texts = {f"file {redact(path, self.secrets)}": [content_digest(path)] for path in files}
        if "/" not in call.args[0]:
            program = shutil.which(call.args[0], path=call.env.get("PATH", self._search_path))
            texts["the program"] = [content_digest(program) if program else MISSING]
        return texts

    def _spark_texts(self, application: Application) -> dict[str, list[str]]:
        # A result stands whichever of its clusters made it, unless it lies in that one's catalog.
        blocks = [self.pipeline.on_cluster(name).settings.spark for name in sorted(application.clusters)]
        texts: dict[str, list[str]] = {}
        for name, own in (pair for block in blocks for pair in _session_texts("spark", block).items()):
            known = texts.setdefault(name, [])
            known += [each for each in own if each not in known]
        if application.clusters[0] and any(each.kind == "table" for each in application.outputs):
            texts["the cluster"] = list(application.clusters)
        # Named only where they apply: a new name would make every stored result stale.
        if mark := installed_release().result_mark:
            texts["Spark's version"] = [mark]
        if application.isolated:
            texts |= {
                "isolated": [],
                "python": [application.python or ""],
                **_session_texts("its own spark", application.spark or SparkSettings()),
            }
        if application.isolated or application.kind == "jar":
            texts |= {
                "the main class": [application.main_class or ""],
                "jars": list(application.jars),
                **{f"JAR {path}": [content_digest(path)] for path in jar_files(application)},
            }
        return texts

    def code(self, application: Application) -> dict[str, str]:
        return {path: content_digest(path) for path in code_files(application)}

    def _inputs(self, application: Application) -> list[str]:
        return [self.pipeline.source_of(port).location for port in application.inputs]

    def _fill(self, application: Application, level: int) -> Invocation:
        outputs = [output.location for output in application.outputs]
        return fill(self.pipeline, application, level, self._inputs(application), outputs, self._environ)

    def _digest(self, salt: bytes, *texts: str) -> str:
        return digest(json.dumps([self._replace_secrets(text, salt) for text in texts]))

    def _replace_secrets(self, text: str, salt: bytes | None) -> list[str]:
        """The text without its secrets, then the slow hash of each; with no salt, the text alone."""
        hashes = []
        for secret in sorted(self.secrets, key=lambda each: (-len(each), each)):
            if secret and secret in text:
                text = text.replace(secret, "\0")
                hashes += [_slow_hash(secret, salt)] if salt else []
        return [text, *hashes]
