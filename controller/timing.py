"""Measured times, and what the controller believes of the times to come."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from paceline.controller.distribution import Distribution
from paceline.controller.progress.shape import Shape


@dataclass(frozen=True)
class Observation:
    """One attempt's time, from the order to start until its outputs were published.

    `code` fingerprints the script and its templates. `setting` is the level's value as JSON text, so
    that history survives an edit of `levels`. `concurrency` is the mean number of applications running
    meanwhile, itself included. An attempt that was killed has `finished` false: its time is a lower bound.
    `metrics` is what it reported. For an elastic application `seconds` leaves out the rounds above its
    floor, and `ending` is the time from its last round until it was published.

    `owner` tells which pipeline's application it was: see `store.history_owners`. A `for-each` copy has its
    entry's id in `copy_of`, and `common_code` is its `code` without the item. `cluster` is where it ran.
    Where a session changes its size, `executors` is the mean number meanwhile, and `cores` is rounded.
    `functions` tells where its Python functions ran: see `function_choice`.
    """

    application: str
    code: str
    level: int
    setting: str
    seconds: float
    recorded_at: float
    run: str
    cores: int
    input_bytes: int | None = None
    upstream_levels: Mapping[str, int] = field(default_factory=dict)
    concurrency: float = 1.0
    finished: bool = True
    metrics: Mapping[str, float] = field(default_factory=dict)
    ending: float | None = None
    shape: Shape | None = None
    owner: str = ""
    copy_of: str = ""
    common_code: str = ""
    cluster: str = ""
    executors: float | None = None
    executor_cores: int = 0
    functions: str = ""

    @property
    def mean_cores(self) -> float:
        return self.executors * self.executor_cores if self.executors and self.executor_cores else self.cores

    @property
    def entry(self) -> str:
        return self.copy_of or self.application


# No cluster can have this name.
ADDED_EXECUTOR = "+executor"


@dataclass(frozen=True)
class StartUp:
    """Seconds from the call until the first application could start.

    With `ADDED_EXECUTOR` as its `cluster`, they are from asking for more executors until those had come.
    """

    seconds: float
    recorded_at: float
    warm: bool = False
    cluster: str = ""


@dataclass(frozen=True)
class History:
    """Oldest first."""

    observations: tuple[Observation, ...] = ()
    start_ups: tuple[StartUp, ...] = ()


@dataclass(frozen=True)
class Conditions:
    """What is known of the coming run, in the terms of `Observation`.

    `input_bytes` is the size of the direct inputs of an application and of all its ancestors.
    `executors` is how many a session can start with, and None if there is no known limit. Where its size may
    change, `cores` are those of the largest.
    """

    code: Mapping[str, str] = field(default_factory=dict)
    input_bytes: Mapping[str, int] = field(default_factory=dict)
    cores: int | None = None
    warm: bool = False
    common_code: Mapping[str, str] = field(default_factory=dict)
    cluster_cores: Mapping[str, int] = field(default_factory=dict)
    warm_clusters: frozenset[str] = frozenset()
    executors: int | None = None
    executor_cores: int = 1

    def on(self, cluster: str) -> "Conditions":
        """With the size and the warmth of a named cluster's session."""
        if not cluster:
            return self
        return replace(self, cores=self.cluster_cores.get(cluster), warm=cluster in self.warm_clusters)


@dataclass(frozen=True)
class Worth:
    """What each level of one application is worth, and where that came from."""

    values: tuple[float, ...]
    source: str


@dataclass(frozen=True)
class Timing:
    """The belief about one application at one level.

    `spread` holds equally likely times, and is empty where only an average and a worst are known.
    `source` tells a user where the figures came from. Measured times have a `distribution`, which reaches
    past `worst`. Times that the user states have none: they are bounds.
    """

    average: float
    worst: float
    source: str
    spread: tuple[float, ...] = ()
    distribution: Distribution | None = field(default=None, repr=False)
