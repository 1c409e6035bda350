"""A random pipeline whose every output says which attempt wrote it and what that had read.

So a mix of two attempts, half an output, or a result that rests on a failed attempt, all show.
"""

import asyncio
import json
from itertools import count
from pathlib import Path

from fake_backend import ScriptFailed

from paceline.actors.spark.host import SessionGone

NOTHING_TO_DO = 99
PARTS = ("part-1", "part-2")
# Only applications with outputs of the first kinds can start early.
STAGED = (["staged"], ["staged", "staged"], ["mem"], ["mem", "staged"], ["mem", "mem"])
DIRECT = ([], ["append"], ["append"], ["staged", "append"], ["update"], ["staged", "update"], ["in-place"])


def random_document(random):
    """Each has few kinds of output, so that those kinds meet each other often."""
    applications, configuration, ports = [], [], []
    kinds = random.sample(STAGED, 2) + random.sample(DIRECT, random.choice([0, 1, 2, 3]))
    for index in range(random.randint(2, 5)):
        name, writes = f"a{index}", random.choice(kinds)
        read = random.sample(ports, min(len(ports), random.choice([0, 1, 1, 2, 3])))
        after = [each["id"] for each in applications if random.random() < 0.1]
        keys = {"id": name, "reuse": True, "optional": random.random() < 0.1}
        keys |= {"levels": [1, 2], "average": [0.3, 0.6], "worst": [0.6, 1.2]}
        arguments = ["{day}", "{quality}", *(f"{{o{port + 1}}}" for port in range(len(writes)))]
        if "mem" in (*writes, *(write for _, write in read)) or random.random() < 0.7:
            keys |= {"path": "step.py", "args": arguments}
        else:
            keys |= {"command": ["true", *arguments]}
        if random.random() < 0.3:
            keys["timeout"] = 20
        if random.random() < 0.15:
            keys["lock"] = "shared"
        if "append" not in writes:  # with retries, its author has said that it may append again
            keys |= {"retries": random.choice([0, 1, 2]), "interruptible": random.random() < 0.3}
        outputs = [_output(f"{name}_{port}", write) for port, write in enumerate(writes, 1)]
        applications.append(keys)
        configuration.append({"id": name, "i": [port for port, _ in read], "o": outputs, "after": after})
        ports += [(f"#{name}.o{port}", write) for port, write in enumerate(writes, 1)]
    return {
        "parameters": {"day": None},
        "slots": random.choice([1, 2, 2, 3]),
        "spark": {"executors": 1, "cores": 1, "memory": "512m"},
        "spark-applications": applications,
        "configuration": configuration,
    }


def add_night_keys(document, random):
    """Late inputs, `always`, `skip-on-exit-code` and `retry-delay`, for about a third of the pipelines."""
    pairs = zip(document["spark-applications"], document["configuration"], strict=True)
    for keys, ports in pairs if random.random() < 0.35 else ():
        writes = {each["write"] for each in ports["o"] if isinstance(each, dict)}
        # What follows an application that runs every time appends every time, so nothing does here.
        is_last = json.dumps(document["configuration"]).count(keys["id"]) == 1 + len(ports["o"])
        if is_last and not ports["i"] and "append" not in writes:
            del keys["reuse"]
            keys["always"] = True
            earlier = document["configuration"][: document["configuration"].index(ports)]
            ports["after"] = [each["id"] for each in earlier if random.random() < 0.7]
        if "in-place" not in writes and random.random() < 0.4:
            keys["skip-on-exit-code"] = NOTHING_TO_DO
        if keys.get("retries") and random.random() < 0.9:
            keys["retry-delay"] = 7
        if random.random() < 0.4:
            sign = random.choice([{"marker": "_DONE"}, {"quiet-for": 2}])
            ports["i"].append({"path": f"in/{keys['id']}/{{day}}", "wait": random.choice([True, 30]), **sign})


def leave_room_to_improve(document, random):
    """Takes the times away, so that the first pass keeps to the lowest levels."""
    for keys, ports in zip(document["spark-applications"], document["configuration"], strict=True):
        del keys["average"], keys["worst"]
        keys["levels"] = random.choice([[1, 2], [1, 2, 30]])
        if ports["o"] and all(isinstance(each, str) for each in ports["o"]) and random.random() < 0.9:
            keys["repeatable"] = True


def allow_stale_results(document, random):
    """Their worst times do not fit ten minutes, though the averages of some do."""
    for keys, ports in zip(document["spark-applications"], document["configuration"], strict=True):
        is_staged = all(isinstance(each, str) and not each.startswith("mem:") for each in ports["o"])
        if ports["o"] and is_staged and "always" not in keys and random.random() < 0.8:
            keys |= {
                "stale-ok": "2d",
                "average": random.choice([[0.3, 0.6], [900, 900]]),
                "worst": [900, 900],
            }
        if ports["o"] and all(isinstance(each, str) for each in ports["o"]):
            keys["repeatable"] = True
        # Runs follow each other at once by the real clock, so no input would ever have been quiet.
        for late in (each for each in ports["i"] if isinstance(each, dict)):
            late.pop("quiet-for", None)
            late["marker"] = "_DONE"


async def deliver(port, day, delay):
    """Writes a late input part by part, and its marker last."""
    await asyncio.sleep(delay)
    for part in PARTS:
        _put(Path(port.location, part), json.dumps({"by": "outside", "day": day, "read": [], "sound": True}))
        await asyncio.sleep(1.2)
    if port.wait.marker:
        _put(Path(port.location, port.wait.marker), "")


def random_waits(document, random):
    """Edges that only order, for about a third of the pipelines."""
    names, chance = [each["id"] for each in document["configuration"]], random.choice([0, 0, 0.4])
    return {name: [each for each in names[:n] if random.random() < chance] for n, name in enumerate(names)}


def _output(name, write):
    if write == "mem":
        return f"mem:{name}"
    return f"out/{name}" if write == "staged" else {"path": f"out/{name}", "write": write}


def whole(folder, day=None):
    """What one attempt wrote there, or None for nothing. With `day`, that day's rows of a growing output."""
    files = sorted(Path(folder).glob("part-*" if day is None else f"day-{day}-*"))
    texts = {file.read_text() for file in files}
    assert not files or (len(files), len(texts)) == (len(PARTS), 1), f"{folder} is damaged: {texts}"
    return json.loads(texts.pop()) if texts else None


def grows(output):
    return getattr(output, "write", None) in ("append", "update")


class Scripts:
    """What the applications do, through all the runs of one folder."""

    def __init__(self, random):
        self._random = random
        self._serials = count(1)

    async def __call__(self, actor):
        backend, application, random = actor.backend, actor.application, self._random
        self._check_company(actor)
        day = backend.request.pipeline.parameters["day"]
        sources = zip(actor.spec.sources, actor.inputs, strict=True)
        read = [self._read(actor, source, location, day) for source, location in sources]
        if application.skip_codes and backend.has_faults and random.random() < 0.3:
            # A refill has no such choice, and fails.
            backend.struck["script fails" if application.memory_ports else "nothing to do"] += 1
            raise ScriptFailed("The script exited.", NOTHING_TO_DO)
        fate = "succeeds"
        if random.random() < backend.script_failures:
            fate = random.choice(["fails", "fails", "hangs" if application.timeout else "fails"])
            backend.struck[f"script {fate}"] += 1
        row = {"by": application.id, "day": day, "read": read, "sound": fate == "succeeds"}
        writing = self._write(actor, row)
        try:
            await (actor.session.run_job(actor.tag, writing) if actor.session else writing)
        except SessionGone:
            if random.random() < 0.5:  # or else it swallows Spark's error, and exits with 0
                raise
        await asyncio.sleep({"hangs": 1e9, "fails": random.uniform(0, 3)}.get(fate, random.uniform(0, 0.3)))
        if fate == "fails":
            raise ScriptFailed("The script exited with status 1.")

    def _check_company(self, actor):
        running = [each.application for each in actor.backend.actors if each.in_script]
        assert len(running) <= actor.backend.request.workloads[0].slots, "too many run at once"
        held = [name for each in running for name in (each.id, *each.locks)]
        assert len(held) == len(set(held)), "a lock is held twice, or two attempts overlap"
        jobs = (tag for session in actor.backend.sessions for tag in session.unfinished())
        others = {each.tag for each in actor.backend.actors if each.application.id == actor.application.id}
        assert others.isdisjoint(jobs), "a job of an earlier attempt is still writing"

    def _read(self, actor, source, location, day):
        """An early consumer may find that its producer has failed and its output has gone."""
        if source.kind == "memory":
            actor.session.answer()
            row = actor.session.ports.get(actor.key_of(location))
        else:
            row = whole(location, day if grows(source) else None)
        if row is None:
            assert actor.is_early, f"{actor.application.id} was started without {location}"
            raise ScriptFailed(f"{location} is not there")
        return row

    async def _write(self, actor, row):
        """A memory port holds the same whenever it is made from the same; a file tells its attempt."""
        random, serial = self._random, next(self._serials)
        text = json.dumps(row | {"serial": serial, "level": actor.spec.level})
        outputs = zip(actor.application.outputs, actor.spec.outputs, strict=True)
        for port, (output, location) in enumerate(outputs, 1):
            prefix = {"append": f"day-{row['day']}-{serial}-", "update": f"day-{row['day']}-"}
            for part in PARTS:
                await asyncio.sleep(random.uniform(0, 0.2))
                if output.kind == "path":
                    _put(Path(location, prefix.get(output.write, "") + part), text)
            if output.kind == "memory":
                actor.session.ports[actor.key_of(location)] = row | {"level": actor.spec.level}
            if output.write == "staged" and (random.random() < 0.6 or not row["sound"]):
                actor.announce(port, location if output.kind == "memory" else _snapshot(actor, port, text))


def _put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _snapshot(actor, port, text):
    folder = Path(actor.spec.scratch, f"early-{port}")
    for part in PARTS:
        _put(folder / part, text)
    return str(folder)
