"""Several documents to one set of sections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from paceline.dsl.errors import PipelineError
from paceline.dsl.parse import limits, overlays
from paceline.dsl.parse.reading import Document
from paceline.dsl.parse.tree import label_of
from paceline.dsl.schema import file_keys
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.schema.sections import Section, read_section

_READ_APART = ("spark", "clusters", "defaults", "spark-applications", "configuration")


@dataclass
class Merged:
    """A later setting has won. `applications` and `configuration` are by id, in the order written."""

    top: Section = field(default_factory=lambda: Section(Position()))
    spark: Section = field(default_factory=lambda: Section(Position()))
    defaults: Section = field(default_factory=lambda: Section(Position()))
    clusters: dict[str, Section] = field(default_factory=dict)
    applications: dict[str, Section] = field(default_factory=dict)
    configuration: dict[str, Section] = field(default_factory=dict)


def merge(documents: Sequence[Document], findings: Findings) -> Merged:
    merged = Merged()
    for document in documents:
        content = {key: value for key, value in document.value.items() if key not in _READ_APART}
        top = read_section(file_keys.FileKeys, content, document.place, findings)
        reader = _DocumentReader(document, top.get("overlay", "overlay" in top.damaged), findings)
        merged.top = top.over(merged.top)
        merged.spark = reader.block("spark", file_keys.SparkKeys, merged.spark)
        reader.clusters(merged.clusters)
        merged.defaults = reader.block("defaults", file_keys.DefaultKeys, merged.defaults)
        added = reader.entries("spark-applications", file_keys.ApplicationKeys, merged.applications)
        reader.entries("configuration", file_keys.ConfigurationKeys, merged.configuration)
        # It would not run, so a misspelt id would change nothing, in silence.
        for name in sorted(added - merged.configuration.keys()) if reader.is_overlay else ():
            hint = findings.suggest(name, merged.applications.keys() - added)
            hint = hint or '; give the overlay after that file, or add an entry to "configuration"'
            findings.add(merged.applications[name].place, f'no earlier file has a "{name}" to change{hint}')
    return merged


@dataclass(frozen=True)
class _DocumentReader:
    document: Document
    is_overlay: bool
    findings: Findings

    def block(self, key: str, keys: type[file_keys.Keys], earlier: Section) -> Section:
        content = self.document.value.get(key)
        return (
            earlier if content is None else self._over(content, self.document.place.key(key), keys, earlier)
        )

    def clusters(self, by_name: dict[str, Section]) -> None:
        """Each is merged, key by key, with the one of its name in `by_name`."""
        blocks, place = self.document.value.get("clusters"), self.document.place.key("clusters")
        if blocks is not None and not isinstance(blocks, dict):
            self.findings.add(place, "must be an object, with each cluster under its name")
            return
        for name, content in (blocks or {}).items():
            spot = place.key(name)
            earlier = by_name.get(name, Section(spot))
            by_name[name] = self._over(
                {} if content is None else content, spot, file_keys.ClusterKeys, earlier
            )

    def _over(
        self, content: object, place: Position, keys: type[file_keys.Keys], earlier: Section
    ) -> Section:
        if self.is_overlay:
            content, earlier = overlays.take_removals(content, earlier)
        section = read_section(keys, content, place, self.findings)
        return section.inheriting(earlier) if self.is_overlay else section.over(earlier)

    def entries(self, key: str, keys: type[file_keys.Keys], by_id: dict[str, Section]) -> set[str]:
        """Adds them to `by_id`, and returns the ids that are new."""
        entries, place = self.document.value.get(key), self.document.place.key(key)
        if not isinstance(entries, list):
            if entries is not None:
                self.findings.add(place, 'must be a list of objects, each with an "id"')
            return set()
        if len(entries) + (0 if self.is_overlay else len(by_id)) > limits.MAX_APPLICATIONS:
            raise PipelineError(
                [place.fault(f"has more than the limit of {limits.MAX_APPLICATIONS:,} entries")]
            )
        before = set(by_id)
        unchanged = set(before)
        for position, entry in enumerate(entries, 1):
            spot = place.item(label_of(entry, position))
            content = overlays.take_removals(entry, Section(spot))[0] if self.is_overlay else entry
            section = read_section(keys, content, spot, self.findings)
            name = section.get("id")
            if name in unchanged and self.is_overlay:
                unchanged.remove(name)
                by_id[name] = overlays.changed(overlays.take_removals(entry, by_id[name])[1], section)
            elif name in by_id:
                first = by_id[name].place.file if name in unchanged else spot.file
                where = f" in {first}" if first else ""
                cure = '; to change its keys from here, add "overlay": true' if name in unchanged else ""
                self.findings.add(spot, f'the id "{name}" is already used{where}{cure}')
            elif name is not None:
                by_id[name] = section
        return by_id.keys() - before
