"""The process behind `relay`: joins Ray, and passes each call on to a labelled node."""

import contextlib
from pathlib import Path

from paceline.actors.cluster import connect
from paceline.actors.multicluster.nodes import RayNodes
from paceline.actors.multicluster.relay import Call, Reply
from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel, exec_clean_up


def main(channel: "Channel[Reply | PipelineError, str | Call]") -> None:
    try:
        connect.join(str(channel.recv()))
    except PipelineError as error:
        channel.send(error)
        return
    nodes = RayNodes()
    channel.send((None, None))
    with contextlib.suppress(EOFError, ConnectionError):
        while isinstance(call := channel.recv(), Call):
            channel.send(_answer(nodes, call))
    exec_clean_up(Path.cwd())


def _answer(nodes: RayNodes, call: Call) -> Reply:
    try:
        return nodes.call(call.labels, call.function, *call.args), None
    except Exception as error:
        return None, error
