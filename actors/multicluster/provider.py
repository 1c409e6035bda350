"""Where a named cluster's sessions come from."""

from collections.abc import Sequence

from paceline.actors.session.provider import ColdProvider, SessionProvider
from paceline.actors.session.sizing import Node
from paceline.actors.session.spec import session_settings, shares_spark
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline


class ClusterProvider(ColdProvider):
    """It has those of `whole`'s Ray nodes that carry the cluster's label, so Ray is asked only once."""

    def __init__(self, pipeline: Pipeline, name: str, whole: SessionProvider) -> None:
        users = [each for each in pipeline.applications if shares_spark(each) and each.runs_on(name)]
        super().__init__(pipeline.folder, session_settings(pipeline.on_cluster(name), users), None)
        self.cluster = whole.cluster
        self._label = pipeline.settings.clusters[name].label
        self._whole = whole

    def offer(self) -> Sequence[Node]:
        if nodes := [each for each in self._whole.offer() if self._label in (None, *each.labels)]:
            return nodes
        raise PipelineError(f"no live Ray node has the label {self._label}")
