"""The frozen graph. A `Pipeline` that exists is valid; local paths in it are absolute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Scalar = str | int | float | bool
Level = Scalar | Mapping[str, Scalar]
Item = str | Mapping[str, str]
Kind = Literal["python", "r", "jar", "command", "sql", "transfer"]
Functions = Literal["python", "jvm", "auto"]
Write = Literal["staged", "in-place", "append", "update", "replace"]
SampleFormat = Literal["csv", "lines", "files"]
Source = str | Mapping[str, Any]


@dataclass(frozen=True)
class Wait:
    """How an input that may be late is waited for. With no `limit`, that is until the deadline, if any.

    A `marker` is a location, or with no slash a name in the input's folder. Without one, the input must have
    stayed the same for `quiet` seconds.
    """

    limit: float | None = None
    marker: str | None = None
    quiet: float = 10.0


@dataclass(frozen=True)
class DirectInput:
    """Data that no application of the pipeline writes: a path, glob, URI or table name."""

    location: str
    kind: Literal["path", "table"] = "path"
    check: bool = True
    wait: Wait | None = None


@dataclass(frozen=True)
class Edge:
    """An input fed by another application's output. Ports count from 1."""

    producer: str
    port: int


@dataclass(frozen=True)
class Output:
    """`location` is what a consumer is given: a path, a URI, or the bare name of a table or a view.

    A memory port is `staged` and never checked; `storage` and `checkpoint` are for it alone.
    `replaces_all`: the file itself says "staged", so the old data goes whatever the script meant to keep.
    `written` is a path as the file has it, for messages.
    """

    location: str
    kind: Literal["path", "table", "memory"] = "path"
    write: Write = "staged"
    check: bool = True
    storage: Literal["memory", "serialised", "disk"] = "memory"
    checkpoint: bool = False
    replaces_all: bool = False
    written: str = field(default="", compare=False)

    @property
    def accumulates(self) -> bool:
        """Whether what is there stays, and may be anyone's."""
        return self.write in ("append", "update")


@dataclass(frozen=True)
class Sampling:
    """The share of an input that is read at each level. It is `inputs[position]`, and a part of `{iPORT}`."""

    position: int
    port: int
    shares: tuple[float, ...]
    seed: int = 0
    format: SampleFormat | None = None


@dataclass(frozen=True)
class Metric:
    """The figure, reported by an application, that tells what its levels are worth."""

    name: str
    goal: Literal["max", "min"]


@dataclass(frozen=True)
class StaleOk:
    """A result younger than `age` seconds may be left as it is, and is then worth `value`."""

    age: float
    value: float = 0.0


@dataclass(frozen=True)
class AddedFile:
    path: str
    render: bool = False


@dataclass(frozen=True)
class FromEnvironment:
    """An `env` value read from the caller's environment when the run starts. Always a secret."""

    name: str


@dataclass(frozen=True)
class ExecutorRange:
    """The session may grow to `most` executors, `step` at a time. `time_to_add` is in seconds."""

    most: int
    step: int = 1
    time_to_add: float | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"up to {self.most}" + (f" in steps of {self.step}" if self.step > 1 else "")


@dataclass(frozen=True)
class SparkSettings:
    """The `spark` block. None is a size left to Paceline; memory is in MiB. With no `master`, RayDP is it.

    Each of `archives` is an absolute path or a URI, and then `#` and the name of its unpacked folder.
    With an `executor_range`, `executors` is the fewest.
    """

    executors: int | None = None
    cores: int | None = None
    memory: int | None = None
    driver_memory: int | None = None
    packages: tuple[str, ...] = ()
    conf: Mapping[str, str] = field(default_factory=dict)
    conf_dir: str | None = None
    master: str | None = None
    archives: tuple[str, ...] = ()
    queue_timeout: float | None = None
    executor_range: ExecutorRange | None = None

    @property
    def most_executors(self) -> int | None:
        return self.executor_range.most if self.executor_range else self.executors

    @property
    def is_remote(self) -> bool:
        """Whether a cluster manager other than Ray starts the executors."""
        return self.master is not None and not self.master.startswith("local")

    @property
    def local_archives(self) -> list[str]:
        return [each.rpartition("#")[0] for each in self.archives if each.startswith("/")]


@dataclass(frozen=True)
class SparkCluster:
    """An entry of `clusters`. `spark` includes the top-level block. Copies go in the first of `storage`.

    `label` is KEY=VALUE, and picks the Ray nodes that belong to it.
    """

    spark: SparkSettings
    slots: int | None = None
    storage: tuple[str, ...] = ()
    label: str | None = None


@dataclass(frozen=True)
class StatedTimes:
    average: tuple[float, ...] | None
    worst: tuple[float, ...] | None
    samples: tuple[tuple[float, ...], ...] | None


@dataclass(frozen=True)
class Day:
    """What makes an application one day's copy in a backfill. `application` is its id in a run of that day.

    `parameters` are those that differ between days. `upstream` has the copies' ids by their plain ids.
    `runs_after` are the ids in `waits_for` that bring it with them when they run.
    `shared_inputs` are the positions in `inputs` that other days write too.

    If it `is_overwritten`, a later day replaces what it wrote, and `last_writers` do so last.
    `overwritten_producers` are the copies of that kind whose data it reads.
    """

    value: str
    application: str
    parameters: Mapping[str, str]
    upstream: Mapping[str, str]
    runs_after: tuple[str, ...]
    shared_inputs: frozenset[int]
    is_overwritten: bool
    last_writers: tuple[str, ...]
    overwritten_producers: tuple[str, ...]


@dataclass(frozen=True)
class Backfill:
    parameter: str
    values: tuple[str, ...]
    in_order: bool

    def day_of(self, copy: str) -> tuple[str, str]:
        """The application and the value in a copy's id."""
        halves = ((copy[:at], copy[at + 1 :]) for at, each in enumerate(copy) if each == "@")
        return next(each for each in halves if each[1] in self._known)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.values)


def copy_id(application: str, value: str) -> str:
    return f"{application}@{value}"


@dataclass(frozen=True)
class Application:
    """One configured application. `args`, `env`, `conf` and `before_attempt` are unfilled templates.

    `average`, `worst`, `samples` and `value` have one entry for each of `level_count` levels.
    A command has no `path`, is not `isolated`, and `args` is its whole argument list.
    `spark` is its own block as written, without the top-level one.
    A `for-each` copy has an `item`, and `copy_of` is the id in the file. `input_widths` tells how many of
    `inputs` each `{iN}` stands for; it is empty unless one gathers several.
    `uses_app`: its script, or a local module of it, imports `paceline.app`. `elastic`: it calls `rounds`.
    With a `metric`, `value` holds the default values.
    `waits_for` only orders: those ids must have ended first, however they ended. They are not `upstream`.
    `repeatable` is None unless the file says. No template passes it the `inputs` at `untold_inputs`.
    An `enclosed_writer` has a staged output within one of its direct inputs, and is not in its `after`.
    One that runs `always` has there what the file gives as its `after`.
    `clusters` are those that it may run on; a pipeline that names none has one, called "". For each,
    `transfers` has the ids of those that must copy an input there first, by the input's position. They are
    not `upstream`. A transfer copies its first input to its output, in the storage of its one cluster.
    `size_times` are by the number of executors. Its own times are then those on the most.
    `defined_in` is the file that first has its entry, and is empty for a dict.
    """

    id: str
    path: str
    cwd: str
    inputs: tuple[DirectInput | Edge, ...] = ()
    outputs: tuple[Output, ...] = ()
    after: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: Mapping[str, str | FromEnvironment] = field(default_factory=dict)
    conf: Mapping[str, str] = field(default_factory=dict)
    py_files: tuple[str, ...] = ()
    files: tuple[AddedFile, ...] = ()
    levels: tuple[Level, ...] = ()
    average: tuple[float, ...] | None = None
    worst: tuple[float, ...] | None = None
    samples: tuple[tuple[float, ...], ...] | None = None
    value: tuple[float, ...] = (1.0,)
    min_level: int = 1
    optional: bool = False
    interruptible: bool = False
    locks: tuple[str, ...] = ()
    retries: int = 0
    timeout: float | None = None
    before_attempt: tuple[str, ...] = ()
    reuse: bool = True
    kind: Kind = "python"
    main_class: str | None = None
    jars: tuple[str, ...] = ()
    isolated: bool = False
    spark: SparkSettings | None = None
    python: str | None = None
    cpus: float = 0.0
    gpus: float = 0.0
    copy_of: str | None = None
    item: Item | None = None
    input_widths: tuple[int, ...] = ()
    uses_app: bool = False
    elastic: bool = False
    metric: Metric | None = None
    waits_for: tuple[str, ...] = ()
    always: bool = False
    skip_codes: tuple[int, ...] = ()
    retry_delay: float | None = None
    day: Day | None = None
    defined_in: str = field(default="", compare=False)
    repeatable: bool | None = None
    untold_inputs: tuple[int, ...] = ()
    sampling: tuple[Sampling, ...] = ()
    enclosed_writer: str = ""
    stale_ok: StaleOk | None = None
    clusters: tuple[str, ...] = ("",)
    transfers: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    cluster_times: Mapping[str, StatedTimes] = field(default_factory=dict)
    deadline: float | time | datetime | None = None
    size_times: Mapping[int, StatedTimes] = field(default_factory=dict)
    functions: Functions = "python"

    def on(self, cluster: str) -> "Application":
        """With the times that the file states for one of its clusters."""
        times = self.cluster_times.get(cluster)
        return replace(self, **vars(times)) if times else self

    def runs_on(self, cluster: str) -> bool:
        """Whether it may. A transfer only copies to its cluster."""
        return cluster in self.clusters and self.kind != "transfer"

    @property
    def uses_spark(self) -> bool:
        return self.kind not in ("command", "transfer")

    @property
    def transfer_ids(self) -> tuple[str, ...]:
        """All that it may need, on any of its clusters."""
        return tuple(dict.fromkeys(name for each in self.transfers.values() for name in each.values()))

    @property
    def entry(self) -> str:
        """Its id in the file, which all its `for-each` copies and days share."""
        return self.copy_of or self.plain_id

    @property
    def plain_id(self) -> str:
        """Its id outside a backfill, under which its times and its results are stored."""
        return self.day.application if self.day else self.id

    @property
    def plain_upstream(self) -> Mapping[str, str]:
        """The ids of `upstream` by their plain ids, without those of other days."""
        return self.day.upstream if self.day else {name: name for name in self.upstream}

    @property
    def level_count(self) -> int:
        return max(1, len(self.levels))

    @property
    def upstream(self) -> tuple[str, ...]:
        """The ids that must finish first: producers, then `after`."""
        producers = (port.producer for port in self.inputs if isinstance(port, Edge))
        return tuple(dict.fromkeys((*producers, *self.after)))

    @property
    def runs_after(self) -> tuple[str, ...]:
        """The ids that bring it with them when they run, and that it is selected with."""
        if self.day:
            return (*self.upstream, *self.day.runs_after)
        return self.predecessors if self.always or self.kind == "transfer" else self.upstream

    @property
    def predecessors(self) -> tuple[str, ...]:
        """All that it starts after: `upstream`, then `waits_for`."""
        return tuple(dict.fromkeys((*self.upstream, *self.waits_for)))

    def by_input_port(self, flat: Sequence[T]) -> list[Sequence[T]]:
        """Split what has an entry for each of `inputs` into what `{i1}`, `{i2}`... stand for."""
        ends = accumulate(self.input_widths or [1] * len(flat), initial=0)
        return [flat[start:end] for start, end in pairwise(ends)]

    def sampled_at(self, level: int) -> list[Sampling]:
        """Those of which it reads less than the whole."""
        return [each for each in self.sampling if each.shares[level - 1] < 1]

    @property
    def memory_ports(self) -> tuple[int, ...]:
        return tuple(number for number, output in enumerate(self.outputs, 1) if output.kind == "memory")

    @property
    def appends(self) -> bool:
        return any(output.write == "append" for output in self.outputs)

    @property
    def replaces_unseen(self) -> bool:
        """Whether it replaces a table, or storage that is not checked: no fingerprint tells whose that is."""
        lasting = (each for each in self.outputs if each.kind != "memory" and not each.accumulates)
        return any(each.kind == "table" or not each.check for each in lasting)


DEFAULT_RISK = 0.01


@dataclass(frozen=True)
class Settings:
    """The top-level keys. `deadline` is seconds from the call, a time of day, or an instant.

    With `deadline_given` it is the caller's, in place of the file's.
    """

    deadline: float | time | datetime | None = None
    timezone: str | None = None
    policy: str = "best"
    slots: int | None = None
    margin: float | None = None
    on_miss: Literal["finish", "stop"] = "finish"
    on_event: tuple[str, ...] = ()
    budget: float | None = None
    price_per_hour: float | None = None
    price_per_executor_hour: float | None = None
    spark: SparkSettings = field(default_factory=SparkSettings)
    clusters: Mapping[str, SparkCluster] = field(default_factory=dict)

    @property
    def spark_blocks(self) -> tuple[SparkSettings, ...]:
        return (self.spark, *(each.spark for each in self.clusters.values()))

    risk: float = DEFAULT_RISK
    improve: bool | None = None
    deadline_given: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Pipeline:
    """`applications` is in dependency order, and otherwise in the order of the configuration.

    `parameters` are final: their defaults are filled. `warnings` tell of what may be a slip in the files.
    In a backfill, `following_today` are the parameters that the same command changes on another date.
    """

    applications: tuple[Application, ...]
    settings: Settings
    parameters: Mapping[str, str]
    today: date
    folder: str
    sources: tuple[Source, ...]
    warnings: tuple[str, ...] = field(default=(), compare=False)
    unbuilt_jars: tuple[str, ...] = ()
    given_parameters: frozenset[str] = field(default=frozenset(), compare=False)
    backfill: Backfill | None = None
    following_today: frozenset[str] = frozenset()

    def parameters_of(self, application: Application) -> Mapping[str, str]:
        return {**self.parameters, **application.day.parameters} if application.day else self.parameters

    @cached_property
    def by_id(self) -> Mapping[str, Application]:
        return {application.id: application for application in self.applications}

    def on_cluster(self, name: str) -> "Pipeline":
        """With that cluster's `spark` block in the place of the top-level one."""
        cluster = self.settings.clusters.get(name)
        return replace(self, settings=replace(self.settings, spark=cluster.spark)) if cluster else self

    def source_of(self, port: DirectInput | Edge) -> DirectInput | Output:
        """What an input port reads."""
        return self.by_id[port.producer].outputs[port.port - 1] if isinstance(port, Edge) else port

    def memory_producers(self, application: Application) -> tuple[str, ...]:
        """The ids whose memory ports it reads."""
        edges = (port for port in application.inputs if isinstance(port, Edge))
        return tuple(dict.fromkeys(edge.producer for edge in edges if self.source_of(edge).kind == "memory"))
