"""A running Spark session as the coordinator uses it."""

from paceline.actors.session.spec import SessionInfo
from paceline.actors.spark.host import Host


class Session:
    def __init__(self, info: SessionInfo) -> None:
        self.info = info
        self.host = Host(info.gateway)

    def is_alive(self) -> bool:
        return self.info.process.is_running()

    def kill(self) -> None:
        self.info.process.kill_tree()
