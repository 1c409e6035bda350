"""Which clusters see a location."""

from functools import cache

from paceline.dsl.locations import addresses
from paceline.dsl.pipeline import Application, DirectInput, Output, Pipeline

# Inside the folder that every listing of an input leaves out, and that Spark's globs pass over.
COPIES = ".paceline-outputs/.copies"


class Visibility:
    """What lies in some cluster's `storage` is seen only by the clusters that list it. All see the rest."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._roots = {
            name: {address for place in cluster.storage for address in addresses(place, "path")}
            for name, cluster in pipeline.settings.clusters.items()
        }
        self._owners = cache(self._find_owners)

    def owners(self, port: DirectInput | Output) -> tuple[str, ...]:
        """The clusters in whose storage it lies."""
        return self._owners(port.location) if port.kind == "path" and self._roots else ()

    def sees(self, cluster: str, port: DirectInput | Output) -> bool:
        owners = self.owners(port)
        return not owners or cluster in owners

    def unseen_outputs(self, application: Application, cluster: str) -> list[int]:
        """The ports that it must write elsewhere first, if it runs on that cluster."""
        return [port for port, each in enumerate(application.outputs, 1) if not self.sees(cluster, each)]

    def copies_folder(self, cluster: str) -> str:
        return f"{self._pipeline.settings.clusters[cluster].storage[0]}/{COPIES}"

    def _find_owners(self, location: str) -> tuple[str, ...]:
        above = {each[:n] for each in addresses(location, "path") for n in range(1, len(each) + 1)}
        return tuple(name for name, roots in self._roots.items() if not roots.isdisjoint(above))
