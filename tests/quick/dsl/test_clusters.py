"""The `clusters` block, the transfers that it adds, and what cannot cross."""

import pytest
from pipeline_files import faults_of, one, only_fault, wired

from paceline import load
from paceline.dsl.backfill.merge import load_backfill
from paceline.dsl.clusters.transfers import copies_read
from paceline.dsl.load import PipelineFiles
from paceline.dsl.pipeline import Edge
from paceline.dsl.secrets import secret_values
from paceline.dsl.selection import select

CLUSTERS = {
    "east": {"label": "site=east", "storage": "/east"},
    "west": {"label": "site=west", "storage": "/west"},
}


def spread(clusters=CLUSTERS, **entries):
    """As `wired`; an entry's `on` is its application's `cluster`."""
    places = {name: entry.pop("on", None) for name, entry in entries.items()}
    document = {**wired(**entries), "clusters": clusters}
    for application in document["spark-applications"]:
        application["cluster"] = places[application["id"]]
    return document


def transfers_in(pipeline):
    return {each.id: each for each in pipeline.applications if each.kind == "transfer"}


def test_a_clusters_spark_block_lies_over_the_top_level_one_and_later_files_change_single_keys():
    top = {
        "spark": {"cores": 2, "memory": "1g", "conf": {"a": "1", "b": "1"}},
        "clusters": {
            "east": None,
            "west": {"slots": 3, "spark": {"cores": 4, "conf": {"db.password": "hush1"}}},
        },
    }
    pipeline = load(one(top=top), {"clusters": {"west": {"spark": {"conf": {"b": "2"}}}}})
    west = pipeline.on_cluster("west").settings.spark
    assert (west.cores, west.memory, west.conf) == (4, 1024, {"a": "1", "b": "2", "db.password": "hush1"})
    assert pipeline.on_cluster("east").settings.spark == pipeline.settings.spark
    assert pipeline.settings.clusters["west"].slots == 3
    assert pipeline.by_id["a"].clusters == ("east",)
    assert "hush1" in secret_values(pipeline, {})


def test_times_may_be_stated_for_each_cluster():
    document = one(
        top={"clusters": CLUSTERS}, cluster=["east", "west"], average={"east": 1, "west": 2}, worst=5
    )
    application = load(document).by_id["a"]
    assert [(application.on(name).average, application.on(name).worst) for name in CLUSTERS] == [
        ((1,), (5,)),
        ((2,), (5,)),
    ]


def test_an_edge_gets_one_transfer_for_each_cluster_that_cannot_see_it():
    pipeline = load(
        spread(
            a={"o": ["/east/a", "out/common"]},
            near={"i": ["#a.o1"]},
            far={"on": "west", "i": ["#a.o2", "#a.o1"]},
            either={"on": ["east", "west"], "i": ["#a.o1"]},
        )
    )
    assert list(pipeline.by_id) == ["a", "near", "a.o1-to-west", "far", "either"]
    transfer = pipeline.by_id["a.o1-to-west"]
    copy = transfer.outputs[0].location
    assert transfer.inputs == (Edge("a", 1),) and copy.startswith("/west/.") and copy.endswith("/a")
    assert copies_read(pipeline, pipeline.by_id["far"], "west") == {1: copy}
    assert pipeline.by_id["either"].transfers == {"west": {0: transfer.id}}
    assert select(pipeline, ["far"]) == {"far", transfer.id}


def test_storage_that_both_list_needs_no_transfer():
    clusters = {"east": {"storage": ["/east", "s3a://lake"]}, "west": {"storage": "s3://lake/"}}
    assert not transfers_in(
        load(spread(clusters, a={"o": ["s3a://lake/a"]}, b={"on": "west", "i": ["#a.o1"]}))
    )


def test_a_glob_is_copied_with_its_folders_and_need_not_exist_on_this_machine():
    pipeline = load(spread(a={"on": "west", "i": ["/east/raw/day=*/*.csv"]}))
    assert copies_read(pipeline, pipeline.by_id["a"], "west")[0].endswith("/raw/day=*/*.csv")


def test_a_copy_is_made_after_every_write_that_its_reader_would_have_seen():
    table = {"path": "/east/table", "write": "append"}
    pipeline = load(
        spread(
            first={"o": [table]},
            second={"o": [table], "after": ["first"]},
            between={"after": ["second"]},
            reader={"on": "west", "i": ["#first.o1", "#between.o1"]},
        )
    )
    assert pipeline.by_id["first.o1-to-west"].upstream == ("first", "second")


def test_a_transfer_never_takes_the_id_of_an_application():
    entries = {"a": {"o": ["/east/a"]}, "a.o1-to-west": {"on": "west", "i": ["#a.o1"]}}
    assert list(transfers_in(load(spread(**entries)))) == ["a.o1-to-west-2"]


def test_a_backfill_copies_each_days_data_to_its_own_place_and_what_days_share_once():
    document = spread(
        a={"i": ["/east/raw/{day}"], "o": ["/east/latest"]},
        b={"on": "west", "i": ["#a.o1", "/east/lookup"], "o": ["/west/{day}"]},
    )
    files = PipelineFiles([{**document, "parameters": {"day": None}}])
    transfers = transfers_in(load_backfill(files, {}, {"day": "1,2"}, in_order=False))
    assert list(transfers) == ["a.o1-to-west@1", "b.i2-to-west@1", "a.o1-to-west@2"]
    assert len({each.outputs for each in transfers.values()}) == 3


@pytest.mark.parametrize(
    ("output", "reader", "said"),
    [
        ("mem:rows", "west", '"a" runs on east while "b" runs on west; give both the same one cluster'),
        ("mem:rows", ["east", "west"], '"b" may run on east or west'),
        ("table:rows", "west", 'read "table:rows" with "after": ["a"]'),
        ({"path": "/east/a", "check": False}, "west", "cannot copy a port that it does not check"),
        ("/east/a", "bare", 'bare has no "storage" to hold a copy'),
        ("/east/a", "cloud", "cannot put a copy in gs://bucket"),
        ({"path": "/west/a", "write": "append"}, "west", "only a staged output can be written from another"),
        ("/east", "east", "would take in all of east's storage"),
        ("/east/a", "wets", '"wets" is not under "clusters"; did you mean "west"?'),
    ],
)
def test_what_cannot_cross_is_refused(output, reader, said):
    clusters = {**CLUSTERS, "bare": {}, "cloud": {"storage": "gs://bucket"}}
    assert said in only_fault(spread(clusters, a={"o": [output]}, b={"on": reader, "i": ["#a.o1"]}))


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (one(cluster="east"), 'there is no top-level "clusters"'),
        (one(top={"clusters": ["east"]}), "must be an object, with each cluster under its name"),
        (one(top={"clusters": {"a b": {}}}), "a cluster's name has"),
        (one(top={"clusters": {"east": {"label": "east"}}}), "as KEY=VALUE"),
        (one(top={"clusters": {"east": {"label": "site=!east"}}}), "as KEY=VALUE"),
        (one(top={"clusters": {"east": {"cores": 2}}}), "belongs in the spark block"),
        (one(top={"clusters": {"east": {"storage": "/data/*"}}}), "must be a folder"),
        (one(top={"clusters": CLUSTERS}, cluster=[]), "at least one cluster"),
        (one(top={"clusters": CLUSTERS}, average={"west": 1}), "not a cluster that it uses"),
        (one({"o": ["table:t"]}, {"clusters": CLUSTERS}, cluster=list(CLUSTERS)), "name one cluster"),
    ],
)
def test_a_bad_block_is_refused(document, said):
    (fault,) = faults_of(document)
    assert said in fault
