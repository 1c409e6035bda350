"""Several documents to one set of sections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from paceline.dsl.errors import PipelineError
from paceline.dsl.parse import limits
from paceline.dsl.parse.reading import Document
from paceline.dsl.parse.tree import label_of
from paceline.dsl.schema import file_keys
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.schema.sections import Section, read_section

_READ_APART = ("spark", "defaults", "spark-applications", "configuration")


@dataclass
class Merged:
    """A later setting has won. `applications` and `configuration` are by id, in the order written."""

    top: Section = field(default_factory=lambda: Section(Position()))
    spark: Section = field(default_factory=lambda: Section(Position()))
    defaults: Section = field(default_factory=lambda: Section(Position()))
    applications: dict[str, Section] = field(default_factory=dict)
    configuration: dict[str, Section] = field(default_factory=dict)


def merge(documents: Sequence[Document], findings: Findings) -> Merged:
    merged = Merged()
    for document in documents:
        top = {key: value for key, value in document.value.items() if key not in _READ_APART}
        merged.top = read_section(file_keys.FileKeys, top, document.place, findings).over(merged.top)
        merged.spark = _read_block(document, "spark", file_keys.SparkKeys, merged.spark, findings)
        merged.defaults = _read_block(document, "defaults", file_keys.DefaultKeys, merged.defaults, findings)
        _read_entries(
            document, "spark-applications", file_keys.ApplicationKeys, merged.applications, findings
        )
        _read_entries(document, "configuration", file_keys.ConfigurationKeys, merged.configuration, findings)
    return merged


def _read_block(
    document: Document, key: str, keys: type[file_keys.Keys], earlier: Section, findings: Findings
) -> Section:
    if document.value.get(key) is None:
        return earlier
    return read_section(keys, document.value[key], document.place.key(key), findings).over(earlier)


def _read_entries(
    document: Document, key: str, keys: type[file_keys.Keys], by_id: dict[str, Section], findings: Findings
) -> None:
    entries, place = document.value.get(key), document.place.key(key)
    if not isinstance(entries, list):
        if entries is not None:
            findings.add(place, 'must be a list of objects, each with an "id"')
        return
    if len(by_id) + len(entries) > limits.MAX_APPLICATIONS:
        raise PipelineError([place.fault(f"has more than the limit of {limits.MAX_APPLICATIONS:,} entries")])
    for position, entry in enumerate(entries, 1):
        section = read_section(keys, entry, place.item(label_of(entry, position)), findings)
        name = section.get("id")
        if name in by_id:
            first = by_id[name].place.file
            findings.add(
                section.place, f'the id "{name}" is already used' + (f" in {first}" if first else "")
            )
        elif name is not None:
            by_id[name] = section
