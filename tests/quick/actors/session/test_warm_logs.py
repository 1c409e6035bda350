import os

from paceline.actors.session.warm_daemon import remove_ended_workers_logs

NEVER_A_PID = 2**22 + 1


def test_only_the_logs_of_ended_workers_are_removed(tmp_path):
    logs = tmp_path / "session_latest/logs"
    (logs / "events").mkdir(parents=True)
    kinds = (
        "python-core-worker-ab12_{}.log",
        "worker-ab12-01000000-{}.err",
        "events/event_CORE_WORKER_{}.log",
    )
    kept = {"raylet.out", "events/event_GCS.log", *(each.format(os.getpid()) for each in kinds)}
    for name in (*kept, *(each.format(NEVER_A_PID) for each in kinds)):
        (logs / name).touch()
    remove_ended_workers_logs(tmp_path)
    assert {str(each.relative_to(logs)) for each in logs.rglob("*.*")} == kept
