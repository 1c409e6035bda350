"""A running Spark session as the coordinator uses it."""

from paceline.actors.session import process
from paceline.actors.session.spec import SessionFailed, SessionInfo, SessionSpec
from paceline.actors.spark.host import Host, SessionGone


class Session:
    def __init__(self, info: SessionInfo) -> None:
        self.info = info
        self.host = Host(info.gateway)

    def is_alive(self) -> bool:
        return self.info.process.is_running()

    def kill(self) -> None:
        self.info.process.kill_tree()


class SessionProcess(process.SessionProcess):
    """For callers that take a failed start for a lost session."""

    def start(self, spec: SessionSpec) -> Session:
        self.request(spec)
        return Session(self.answer(SessionInfo))

    def order(self, spec: SessionSpec) -> None:
        self.request(spec)

    def answer(self, kind: type[process.Answer]) -> process.Answer:
        try:
            return super().answer(kind)
        except SessionFailed as error:
            raise SessionGone(str(error)) from None
