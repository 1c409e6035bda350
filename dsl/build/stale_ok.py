"""The key `stale-ok`, and which applications can have it."""

from dataclasses import replace

from paceline.dsl.pipeline import Application
from paceline.dsl.schema.findings import Findings
from paceline.dsl.schema.sections import Section


def with_stale_ok(application: Application, keys: Section, own: Section, findings: Findings) -> Application:
    """In `defaults` it is meant for the applications that can be left."""
    if not (allowed := keys.get("stale-ok")):
        return application
    if objection := _objection(application):
        if own.get("stale-ok"):
            findings.add(own.place_of("stale-ok"), objection)
        return application
    if not application.metric and allowed.value >= (top := max(application.value)) and allowed.value:
        findings.add(
            keys.place_of("stale-ok"),
            f'its value must be below {top:g}, which a new result of "{application.id}" is worth',
        )
    return replace(application, stale_ok=allowed)


def _objection(application: Application) -> str | None:
    if application.always:
        return 'an application with "always" runs every time'
    if not application.outputs:
        return 'it has no outputs to leave as they are; to skip it when time is short, use "optional"'
    if application.memory_ports:
        return "a mem: port does not outlast its run; write that output to a path"
    if growing := next((each for each in application.outputs if each.accumulates), None):
        return (
            f'it has "write": "{growing.write}", so no later run would make up for the rows of one that is '
            "left out"
        )
    return None
