"""The folders that this machine may not see, because only a cluster's own Ray nodes do."""

from pathlib import PurePath

from paceline.dsl.locations import local_path
from paceline.dsl.pipeline import Settings


class RemoteFolders:
    """A folder that a cluster with no label lists is not remote: that cluster's driver runs here."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folders = [
            (PurePath(place), cluster.label)
            for cluster in settings.clusters.values()
            for place in cluster.storage
            if local_path(place)
        ]

    def __bool__(self) -> bool:
        return any(self.holds(str(folder)) for folder, _ in self._folders)

    def labels_for(self, path: str) -> tuple[str, ...]:
        """Those of the nodes through which a local path is reached; none if it is reached directly."""
        labels = [label for folder, label in self._folders if PurePath(path).is_relative_to(folder)]
        return () if None in labels else tuple(dict.fromkeys(filter(None, labels)))

    def holds(self, path: str) -> bool:
        return bool(self.labels_for(path))

    def driver_label(self, cluster: str) -> str | None:
        """Where a cluster's driver and scripts run, if not here. A driver lists and commits the files."""
        found = self._settings.clusters.get(cluster)
        return found.label if found and any(map(self.holds, found.storage)) else None
