"""A result that cannot be checked, since its storage fails, is made again. An append must not be."""

from collections.abc import Collection, Mapping

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.store.reuse.code import UNREADABLE
from paceline.store.reuse.verdicts import Verdict


def blind_reruns(
    pipeline: Pipeline, verdicts: Mapping[str, Verdict], selected: Collection[str]
) -> dict[str, str]:
    """By id, a refusal for each application whose unchecked result is all that would repeat an append."""
    causes: dict[str, str] = {}
    refusals = {}
    for application in (each for each in pipeline.applications if each.id in selected):
        name, reason = application.id, verdicts[application.id].reason
        if reason.startswith("cannot reach ") or reason.endswith(f" is {UNREADABLE}"):
            causes[name] = name
        for each in application.runs_after:
            if each in causes and reason == f"upstream {each} reruns":
                causes[name] = causes[each]
        if application.appends and (cause := causes.get(name)):
            refusals[cause] = (
                f"{verdicts[cause].reason}, so Paceline cannot tell whether {name} would append the same "
                "rows again. Try again when the storage answers, or pass --force to append regardless"
            )
    return refusals


def refuse_blind_reruns(
    pipeline: Pipeline, verdicts: Mapping[str, Verdict], selected: Collection[str]
) -> None:
    if refusals := blind_reruns(pipeline, verdicts, selected):
        raise PipelineError(Fault(refusal, place=name) for name, refusal in refusals.items())
