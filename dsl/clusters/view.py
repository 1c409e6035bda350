"""A pipeline as one of its clusters sees it, for the checks of what that cluster's hosts can reach."""

import posixpath
from dataclasses import replace

from paceline.dsl.clusters.visibility import Visibility
from paceline.dsl.pipeline import Application, Edge, Pipeline


def as_seen_from(pipeline: Pipeline, cluster: str) -> Pipeline:
    """With that cluster's `spark` block. Its applications read the copies, and write in its own storage."""
    visibility = Visibility(pipeline.settings)

    def there(application: Application) -> Application:
        if not cluster or not application.runs_on(cluster):
            return application
        inputs, outputs = list(application.inputs), list(application.outputs)
        for position, transfer in application.transfers.get(cluster, {}).items():
            inputs[position] = Edge(transfer, 1)
        for port in visibility.unseen_outputs(application, cluster):
            folder, output = pipeline.settings.clusters[cluster].storage[0], outputs[port - 1]
            outputs[port - 1] = replace(output, location=f"{folder}/{posixpath.basename(output.location)}")
        return replace(application, inputs=tuple(inputs), outputs=tuple(outputs))

    return replace(pipeline.on_cluster(cluster), applications=tuple(map(there, pipeline.applications)))
