"""The process that asks a running cluster what its nodes offer."""

from paceline.actors.cluster import connect
from paceline.actors.session.sizing import Node
from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel


def main(channel: "Channel[list[Node] | PipelineError, str]") -> None:
    try:
        connect.join(channel.recv())
        channel.send(connect.nodes())
    except PipelineError as error:
        channel.send(error)
