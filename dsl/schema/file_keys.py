"""The keys of a pipeline file. These models check it and give its JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from paceline.dsl.parse import limits
from paceline.dsl.pipeline import SampleFormat, Write
from paceline.dsl.schema import values


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_object(value: object) -> object:
    if value is None:
        raise ValueError('is null; in YAML an unquoted # starts a comment, so write "#ID.o1" in quotes')
    return value if isinstance(value, dict) and list(value.values()) != [None] else {"path": value}


def _as_one_for_all(value: object) -> object:
    return value if isinstance(value, dict) and value else {"": value}


def _by_cluster(written_as: Any) -> BeforeValidator:
    return BeforeValidator(_as_one_for_all, json_schema_input_type=written_as | dict[str, written_as])


def _one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(_as_list, json_schema_input_type=list[item] | item)


def _path_or(model: Any) -> BeforeValidator:
    return BeforeValidator(_as_object, json_schema_input_type=str | model)


def _key(description: str, **options: Any) -> Any:
    return Field(default=None, description=description, **options)


class Keys(BaseModel):
    """An object of the file."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


class PortKeys(Keys):
    path: values.Name
    check: values.Flag = Field(default=True, description="False for storage that only Spark can reach.")


class InputKeys(PortKeys):
    """An input: a path, glob, URI, table:NAME, #ID.oN or #ID.*.oN."""

    wait: values.Wait | None = _key("Wait for it to arrive: true for until the deadline, or a duration.")
    marker: values.Name | None = _key(
        "The file that says it is whole: a name in its folder, such as _SUCCESS, or a path with a /."
    )
    quiet_for: values.Seconds | None = _key("With no marker, how long it must stay the same. Default: 10s.")
    sample: values.Name | None = _key('The share of it to read: "{quality}", or a number such as 0.1.')
    sample_seed: values.Count | None = _key("Another number gives another sample. Default: 0.")
    sample_format: SampleFormat | None = _key(
        "What a row of the sample is: a row of CSV, a line, or a whole file. Default: as the files show."
    )


class OutputKeys(PortKeys):
    """An output: a path, URI, table:NAME or mem:NAME."""

    write: Write | None = _key(
        "staged: replace it all, on success. in-place: clear it, then write there. append: add to it. "
        "update: change a part of it, in a way that is safe to repeat. replace: drop the table first. "
        "Default: as staged, but fail if that would lose data which the script means to keep."
    )
    storage: values.Storage | None = _key("How a mem: port is held. Default: memory.")
    checkpoint: values.Flag | None = _key("Cut the lineage of a mem: port.")


class MetricKeys(Keys):
    """What the levels are worth is learned from a figure that the script reports."""

    metric: values.Name
    goal: Literal["max", "min"]


class AddedFileKeys(Keys):
    """A file sent to the driver and the executors."""

    path: values.Name
    render: values.Flag = Field(default=False, description="Fill its templates first.")


Input = Annotated[InputKeys, _path_or(InputKeys)]
Output = Annotated[OutputKeys, _path_or(OutputKeys)]
AddedFile = Annotated[AddedFileKeys, _path_or(AddedFileKeys)]
Names = Annotated[list[values.Name], _one_or_more(values.Name)]
Worths = Annotated[
    list[values.Worth],
    BeforeValidator(_as_list, json_schema_input_type=list[values.Amount] | values.Amount | MetricKeys),
]
Times = Annotated[list[values.Seconds], _one_or_more(values.Seconds)]
ClusterTimes = Annotated[dict[str, Times], _by_cluster(Times)]
ClusterSamples = Annotated[dict[str, values.Samples], _by_cluster(values.Samples)]


class SparkKeys(Keys):
    """A Spark session: the shared one, or an isolated application's own."""

    master: values.Text | None = _key("spark://HOST:PORT, yarn, local[N] or k8s://ADDRESS. Default: on Ray.")
    executors: values.Executors | None = _key(
        'The number of executors, or a range for the controller to choose from: {"min": 2, "max": 12}.'
    )
    cores: values.PositiveCount | None = _key("Cores for each executor.")
    memory: values.Memory | None = _key("Memory for each executor, such as 2g.")
    driver_memory: values.Memory | None = _key("Memory for the driver, such as 1g.")
    packages: Names | None = _key("Maven coordinates.")
    conf: dict[values.Name, values.ConfValue] | None = _key("Spark settings for the whole session.")
    conf_dir: values.Name | None = _key("A folder to use as SPARK_CONF_DIR.")
    archives: Names | None = _key("Archives to unpack on each executor, each as PATH or PATH#NAME.")
    queue_timeout: values.Timeout | None = _key(
        "The longest wait for a master's executors. Default: until the deadline, and at least 10m."
    )


class ClusterKeys(Keys):
    """A Spark cluster: an outside master, or RayDP on the Ray nodes that carry a label."""

    spark: SparkKeys | None = _key("Its session's settings, laid over the top-level ones.")
    label: values.Name | None = _key("The label of its Ray nodes, as KEY=VALUE.")
    slots: values.PositiveCount | None = _key("How many applications may run on it at once.")
    storage: Names | None = _key("Folders and URIs that other clusters cannot see. Copies go in the first.")


class DefaultKeys(Keys):
    """Application keys for all applications."""

    path: values.Name | None = _key("The PySpark script, the .R script, the .sql file or the JAR.")
    command: values.WholeCommand | None = _key("Instead of path and args: any program, with its arguments.")
    main_class: values.Name | None = _key("A JAR's main class. Default: its manifest's.", alias="class")
    jars: Names | None = _key("Further JARs, for a JAR or an isolated script.")
    isolated: values.Flag | None = _key("Has a Spark session of its own. Default: true for JARs only.")
    spark: SparkKeys | None = _key("Settings for an isolated application's session.")
    cluster: Names | None = _key("The cluster that it runs on, or those that it may use. Default: the first.")
    python: values.Name | None = _key("An isolated script's interpreter: a program on PATH, or a path.")
    functions: Literal["python", "jvm", "auto"] | None = _key(
        "Where a script's UDFs and RDD functions run: in Python workers, in the JVM, or where that pays."
    )
    cpus: values.Cpus | None = _key("Ray CPUs for the application's own process.")
    gpus: values.Gpus | None = _key("Ray GPUs for the application's own process.")
    for_each: values.Items | None = _key("One copy for each item, which fills {item} or {item.NAME}.")
    ni: values.Count | None = _key("The number of inputs; checked when given.")
    no: values.Count | None = _key("The number of outputs; checked when given.")
    args: list[values.Text] | None = _key("Default: inputs, outputs, then {quality} if there are levels.")
    levels: list[values.LevelSetting] | None = _key(
        "The setting for each quality level, lowest first.", max_length=limits.MAX_LEVELS
    )
    average: ClusterTimes | None = _key("Average seconds at each level.")
    worst: ClusterTimes | None = _key("Worst seconds at each level.")
    samples: ClusterSamples | None = _key("Measured seconds, a list for each level.")
    value: Worths | None = _key("The worth of each level, or a metric. Default: sqrt(level / levels).")
    min_level: values.PositiveCount | None = _key("The lowest level that may be chosen.")
    deadline: values.Deadline | None = _key(
        "When its outputs must be in place, in any form of the run's deadline."
    )
    optional: values.Flag | None = _key("May be dropped, with all that needs it, to save the deadline.")
    stale_ok: values.Staleness | None = _key(
        "When time is short, its last result may be left as it is, if that is younger than this."
    )
    retries: values.Count | None = _key("Further attempts after a failure.")
    retry_delay: values.Seconds | None = _key("The pause before each retry. Default: 1s, doubling up to 60s.")
    always: values.Flag | None = _key("Runs once those in its `after` have ended, however they ended.")
    skip_on_exit_code: Annotated[list[values.SkipCode], _one_or_more(values.SkipCode)] | None = _key(
        "Exit codes that mean: nothing to do. It is skipped with all that needs it, and the run succeeds."
    )
    timeout: values.Timeout | None = _key("The longest that one attempt may take.")
    before_attempt: values.Command | None = _key("A clean-up command, run before each attempt.")
    reuse: values.Flag | None = _key("False for an application that reads what Paceline cannot see.")
    interruptible: values.Flag | None = _key("May be killed to save the deadline.")
    repeatable: values.Flag | None = _key(
        "Whether a run may repeat it to improve the result. If false, it runs once, on the final result. "
        "Default: if it is seen to write nothing but staged outputs."
    )
    lock: Names | None = _key("Applications that name one lock never overlap.")
    conf: dict[values.Name, values.ConfValue] | None = _key("Spark settings for this application alone.")
    env: dict[values.Variable, values.EnvironmentValue] | None = _key("Environment variables.")
    cwd: values.Name | None = _key("The working folder. Default: this file's folder.")
    py_files: Names | None = _key("Modules, archives and folders to import from.")
    files: Annotated[list[AddedFile], _one_or_more(AddedFile)] | None = _key("Files for SparkFiles.get.")


class ApplicationKeys(DefaultKeys):
    """A PySpark script, a SQL file, a JAR or a command."""

    id: values.Identifier


class ConfigurationKeys(Keys):
    """What one application reads and writes."""

    id: values.Identifier
    i: Annotated[list[Input], _one_or_more(Input)] = Field(default=[], description="Inputs, in order.")
    o: Annotated[list[Output], _one_or_more(Output)] = Field(default=[], description="Outputs, in order.")
    after: Names | None = _key("Ids to wait for.")


class SettingKeys(Keys):
    """The top-level keys that are also flags."""

    deadline: values.Deadline | None = _key(
        "Seconds, a duration, a time of day or an ISO timestamp. It takes templates: {day+1d}T06:00."
    )
    timezone: values.Timezone | None = _key("The zone of the deadline and of {today}.")
    policy: values.Policy | None = _key("best (the default), safe, simple, mixed or fixed:N.")
    slots: values.PositiveCount | None = _key("How many applications may run at once.")
    risk: values.Risk | None = _key("The chance of a miss to accept where times are measured: 0.01 or 1%.")
    margin: values.Amount | None = _key("The fraction added to worst times from samples or history.")
    improve: values.Flag | None = _key(
        "Whether to spend spare time on higher levels once the result is complete. Default: true under best."
    )
    on_miss: Literal["finish", "stop"] | None = _key("What to do if the deadline cannot be met.")
    budget: values.PositiveAmount | None = _key("A cost ceiling. Needs a price.")
    price_per_hour: values.PositiveAmount | None = _key("What an hour of the cluster costs.")
    price_per_executor_hour: values.PositiveAmount | None = _key("What an hour of one executor costs.")


class FileKeys(SettingKeys):
    """A Paceline pipeline file."""

    model_config = ConfigDict(title="Paceline pipeline")
    schema_address: values.Text | None = _key("For editors; Paceline ignores it.", alias="$schema")
    overlay: values.Flag | None = _key(
        "Entries here change single keys of those with the same id in earlier files."
    )
    todo: Names | None = _key("What is left to fill in, as `paceline init` lists it. Each is a fault.")
    on_event: values.Command | None = _key(
        "A command told of a likely miss, a failure, a stale result and the end."
    )
    parameters: dict[values.Name, values.Parameter | None] | None = _key(
        "Values for templates; null is required. A default may be a date template: {today-1d}."
    )
    spark: SparkKeys | None = None
    clusters: dict[values.Name, ClusterKeys] | None = _key("Spark clusters, by name.")
    defaults: DefaultKeys | None = None
    spark_applications: list[ApplicationKeys] | None = None
    configuration: list[ConfigurationKeys] | None = None


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **FileKeys.model_json_schema()}
