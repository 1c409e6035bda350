from types import SimpleNamespace

import pytest
from py4j.protocol import Py4JJavaError, Py4JNetworkError

from paceline.actors.spark.gateway import Gateway
from paceline.actors.spark.host import DriverError, Host, SessionGone

THROWN = "java.lang.IllegalStateException: the stream would not stop"


def host_whose_calls(*outcomes):
    """Each call takes the next outcome, and the last one lasts."""
    remaining = list(outcomes)

    def call(*_):
        outcome = remaining.pop(0) if remaining[1:] else remaining[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    host = Host(Gateway(1, "secret"))
    host._tenants = SimpleNamespace(evict=call, executors=call, free=call)
    return host


def thrown():
    return Py4JJavaError("An error occurred", SimpleNamespace(_target_id="o1", toString=lambda: THROWN))


def test_an_exception_of_a_live_jvm_keeps_its_message_and_is_no_dead_session(capsys):
    with pytest.raises(DriverError, match=THROWN):
        host_whose_calls(thrown()).executors()
    host_whose_calls(thrown()).free(["port"])
    assert THROWN in capsys.readouterr().err
    with pytest.raises(SessionGone, match="did not answer"):
        host_whose_calls(Py4JNetworkError("closed")).executors()


def test_only_an_eviction_that_keeps_throwing_costs_the_session_and_it_says_why():
    cancelled = []
    host_whose_calls(thrown(), False, thrown(), True).evict("tag", lambda: cancelled.append(True))
    assert cancelled == [True]
    with pytest.raises(SessionGone, match=THROWN):
        host_whose_calls(thrown()).evict("tag")
