"""Made-up Spark jobs, watched every half second as a run would watch them."""

from paceline.controller.progress.tracker import Reading, Tracker

POLL = 0.5


def stage(place, *task_seconds):
    """Its tasks run one after another. `place` is a letter that stands for its line in the script."""
    return place.encode(), task_seconds


def even(place, seconds, tasks=50):
    return stage(place, *[seconds / tasks] * tasks)


def moves(job):
    """A job is a list of stages, and of the seconds for which the driver works alone."""
    seconds, busy, places = 0.0, 0.0, b""
    for part in job:
        if not isinstance(part, tuple):
            seconds += part
            continue
        ended, places = len(places), places + part[0]
        yield seconds, Reading(ended, busy, places)
        for done, task in enumerate(part[1], 1):
            seconds, busy = seconds + task, busy + task
            yield seconds, Reading(ended + done / len(part[1]), busy, places)


def length(job):
    return sum(sum(part[1]) if isinstance(part, tuple) else part for part in job)


def follow(job, earlier=(), usual=0.0, sharing=1):
    """The job's shape, and each moment at which a report was made, with the report."""
    tracker, coming, seen, reports = Tracker(earlier, usual), list(moves(job))[::-1], [], []
    for poll in range(1, int(length(job) / POLL) + 1):
        while coming and coming[-1][0] <= poll * POLL + 1e-9:
            seen = [coming.pop()[1]]
        tracker.note(poll * POLL, seen, sharing)
        reports += [(poll * POLL, left) for left in tracker.news()]
    return tracker.shape(length(job)), reports


def reports_of(job, *earlier, sharing=1):
    usual = sum(map(length, earlier)) / len(earlier)
    return follow(job, [follow(each)[0] for each in earlier], usual, sharing)[1]
