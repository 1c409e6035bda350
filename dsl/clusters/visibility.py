"""Which clusters see a location."""

from paceline.dsl.locations import addresses
from paceline.dsl.pipeline import Application, DirectInput, Output, Settings


class Visibility:
    """What lies in some cluster's `storage` is seen only by the clusters that list it. All see the rest."""

    def __init__(self, settings: Settings) -> None:
        self._roots = {
            name: {address for place in cluster.storage for address in addresses(place, "path")}
            for name, cluster in settings.clusters.items()
        }
        self._owners: dict[str, tuple[str, ...]] = {}

    def owners(self, port: DirectInput | Output) -> tuple[str, ...]:
        """The clusters in whose storage it lies."""
        if port.kind != "path" or not self._roots:
            return ()
        if port.location not in self._owners:
            spellings = addresses(port.location, "path")
            above = {each[:n] for each in spellings for n in range(1, len(each) + 1)}
            self._owners[port.location] = tuple(name for name, roots in self._roots.items() if roots & above)
        return self._owners[port.location]

    def sees(self, cluster: str, port: DirectInput | Output) -> bool:
        owners = self.owners(port)
        return not owners or cluster in owners

    def unseen_outputs(self, application: Application, cluster: str) -> list[int]:
        """The ports that it must write elsewhere first, if it runs on that cluster."""
        return [port for port, each in enumerate(application.outputs, 1) if not self.sees(cluster, each)]
