"""Checks that an application's templates can be filled, and that it is told what it must know."""

import re
from collections.abc import Iterator, Mapping

from paceline.dsl import sql, templates
from paceline.dsl.build.parameters import Scope
from paceline.dsl.build.ports import Ports
from paceline.dsl.build.sampling import samples_by_level
from paceline.dsl.check.misspellings import warn_of_misspellings
from paceline.dsl.errors import PipelineError
from paceline.dsl.parse.reading import read_text
from paceline.dsl.pipeline import Application
from paceline.dsl.schema.findings import Findings, Positioned
from paceline.dsl.schema.sections import Section
from paceline.wording import counted


def check_templates(
    application: Application, keys: Section, ports: Ports, scope: Scope, findings: Findings
) -> set[str]:
    """Returns the names of the templates that reach the script."""
    if ports.damaged or "levels" in keys.damaged:
        return set()
    passed = list(_texts_for_the_script(application, keys, findings))
    inputs, outputs = [""] * len(ports.input_widths), [""] * len(ports.outputs)
    by_level = [
        {**scope.values, **templates.attempt_values(inputs, outputs, level)}
        for level in application.levels or (None,)
    ]
    for text in (*passed, *keys.items("before-attempt")):
        _check_text(text, application, ports, by_level, findings)
        warn_of_misspellings(text.value, by_level[0], text.place, findings)
        _check_sql_strings(
            text, by_level[0], application.kind == "sql" and text.place == keys.place_of("path"), findings
        )
        for name in filter(scope.lacks_item, templates.references(text.value, by_level[0])):
            findings.add(text.place, f"{{{name}}} has no value: {templates.why_no_item(scope.item)}")
    # After a faulty or misspelt key, what the script is told is not known.
    found = all(each.path for each in application.files) and (application.path or application.kind != "sql")
    used = {name for text in passed for name in templates.references(text.value, by_level[0])}
    # A script that imports `paceline.app` can ask for its level and its ports.
    if not keys.damaged and found and not application.uses_app:
        _check_use(used, application, keys, ports, findings)
    return used


def _texts_for_the_script(
    application: Application, keys: Section, findings: Findings
) -> Iterator[Positioned[str]]:
    written_args = keys.items("command") or keys.items("args")
    yield from written_args or (Positioned(each, keys.place) for each in application.args)
    for key in ("env", "conf"):
        yield from (each for each in keys.named(key).values() if isinstance(each.value, str))
    added = zip(application.files, keys.items("files"), strict=True)
    rendered = [(file.path, written.place) for file, written in added if file.render]
    rendered += [(application.path, keys.place_of("path"))] if application.kind == "sql" else []
    for path, place in rendered:
        try:
            yield Positioned(read_text(path) if path else "", place)
        except PipelineError as error:
            findings.add(place, str(error))


def _check_text(
    text: Positioned[str],
    application: Application,
    ports: Ports,
    by_level: list[dict[str, str]],
    findings: Findings,
) -> None:
    names = dict.fromkeys(templates.references(text.value, by_level[0]))
    for name in names:
        if templates.is_per_attempt(name) and name not in by_level[0]:
            findings.add(text.place, f"{{{name}}} has no value: {_why_no_value(name, application, ports)}")
    for values in by_level if any(name.startswith("quality") for name in names) else by_level[:1]:
        if templates.expand_or_report(text.value, values, text.place, findings) is None:
            return


def _check_sql_strings(
    text: Positioned[str], values: Mapping[str, str], is_sql: bool, findings: Findings
) -> None:
    """Outside a SQL file, only single quotes right around a template are surely SQL's."""
    strings = sql.quoted_parts(text.value) if is_sql else re.findall(r"'\{[^{}]*\}'", text.value)
    for string in strings:
        for each in (each for each in templates.find(string, values) if each.name in values):
            if each.as_sql:
                findings.add(
                    text.place, f"{each.written} brings its own quotes, so it cannot stand within others"
                )
            elif (
                is_sql
                and string[0] != "`"
                and any(mark in values[each.name] for mark in (string[0], "\\", "${"))
            ):
                findings.warn(
                    text.place,
                    f"the value of {each.written} is read as SQL; "
                    f"for a string, write {{{each.name}:sql}} with no quotes",
                )


def _why_no_value(name: str, application: Application, ports: Ports) -> str:
    if not name.startswith("quality"):
        count, noun = (len(ports.input_widths), "input") if name[0] == "i" else (len(ports.outputs), "output")
        return f'"{_name(application)}" has {counted(count, noun)}, and ports count from 1'
    if not application.levels:
        return f'"{_name(application)}" has no levels'
    if isinstance(application.levels[0], Mapping):
        choices = ", ".join(f"{{quality.{key}}}" for key in application.levels[0])
        return f'the levels of "{_name(application)}" are objects, so its args can use {choices or "nothing"}'
    return f'the levels of "{_name(application)}" are scalars, which fill {{quality}}'


def _check_use(
    used: set[str], application: Application, keys: Section, ports: Ports, findings: Findings
) -> None:
    uses_levels = samples_by_level(ports) or any(name.partition(".")[0] == "quality" for name in used)
    if application.levels and not uses_levels:
        homes = {"command": "command or env", "sql": "file or conf"}.get(
            application.kind, "args, env or conf"
        )
        message = f'no template of "{_name(application)}" uses its levels; put {{quality}} in its {homes}'
        findings.add(keys.place_of("levels"), message)
    if application.kind == "sql":
        return  # Its ports are the views i1, o1 and so on.
    home, program = ("command", "program") if application.kind == "command" else ("args", "script")
    for number, port in enumerate(ports.outputs, 1):
        output = port.value
        if output and (output.kind, output.write) == ("path", "staged") and f"o{number}" not in used:
            findings.add(
                port.place,
                f'no template passes this output to "{_name(application)}"; put {{o{number}}} in its {home}, '
                f'or, if the {program} chooses the place itself, write {{"path": ..., "write": "in-place"}}',
            )


def _name(application: Application) -> str:
    """The id in the file, so that a fault which all copies share is reported once."""
    return application.copy_of or application.id
