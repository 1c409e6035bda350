"""Every stored format, as first released, still opens. Never rewrite a sample: add one for a new version."""

import zlib
from pathlib import Path
from typing import get_args

import msgpack
import pytest

from paceline.api.runs import result_of
from paceline.dsl.errors import PipelineError
from paceline.store.backends.base import fingerprint
from paceline.store.journal.entries import (
    CopiesArrived,
    Copy,
    DirectWriteBegan,
    Entry,
    FoldersClaimed,
    JointPublishBegan,
    JointPublishCommitted,
    JointPublishEnded,
    Move,
    PublishBegan,
    PublishEnded,
)
from paceline.store.journal.file import Journal
from paceline.store.journal.recorded_run import RecordedRun
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    EndPredicted,
    ExecutorsAsked,
    ExecutorsHeld,
    InputAwaited,
    Notice,
    PassBegan,
    PassEnded,
    RunEnded,
    RunOpened,
    RunPriced,
    SessionStarted,
)
from paceline.store.outputs.claims import Claim
from paceline.store.outputs.receipts import PendingCopy, Receipt
from paceline.store.packing import read_document
from paceline.store.reuse.results import Salt, StoredResult
from paceline.store.state import safe_name
from paceline.store.transfer.manifest import Manifest

SAMPLES = Path(__file__).parent / "formats"
RUN = "20260131-020000-000001a2b"
SALT = bytes(range(16))
FILES = {"part-0": (120, 1769824810000000000), "_SUCCESS": (0, 1769824811000000000)}
FINGERPRINT = "25b79f99cfc8b4d282a48e2e1fc437c4"
MOVE = Move(f"/data/.paceline-outputs/.staging-{RUN}/.0-1-1/model", "/data/model", 4242, None, FINGERPRINT)

ENTRIES = [
    RunOpened(
        RUN, 1769824800.0, ("/project/pipeline.json",), "/project", {"day": "2026-01-31"}, ("db_password",),
        "2026-01-31", 600.0, {"force": False}, ("train",), ("train",),
    ),
    FoldersClaimed(("/data/.paceline-outputs",)),
    SessionStarted(15.0, 1, 2, None),
    AttemptStarted(16.0, "train", 1, 2, "level 2 fits", "/project/train.log"),
    DirectWriteBegan("train", 1, ()),
    Notice(30.0, "overrun", "train is past its worst time"),
    PublishBegan(40.0, "train", 1, 2, ("/data/model", "/data/scores"), (MOVE,), "0" * 32),
    PublishEnded("train", 1, True),
    AttemptEnded(41.0, "train", 1, 16.5, 39.5, None),
    ApplicationSettled(41.0, "train", "succeeded", 2, "level 2 fits", "", ("/data/model", "/data/scores")),
    RunEnded(42.0, "succeeded", ""),
]  # fmt: skip
STAGED_ON_S3 = f"s3a://lab/.paceline-outputs/.staging-{RUN}/.0-1-1/model"
ENTRIES_ON_S3 = [
    FoldersClaimed(("s3a://lab/.paceline-outputs",), {"lab": "http://store.invalid:9000"}),
    PublishBegan(
        40.0, "train", 1, 2, ("s3a://lab/model",), (), "0" * 32,
        (Copy(1, STAGED_ON_S3, "s3a://lab/model", None, FINGERPRINT),),
    ),
    CopiesArrived("train", 1),
]  # fmt: skip
IMPROVEMENT = [
    PassBegan(4.0, 2, ("a",), "9s are left"),
    JointPublishBegan(6.0, 2, ({"application": "a", "attempt": 2, "level": 3},)),
    JointPublishCommitted(2),
    JointPublishEnded(2, True),
    PassEnded(6.5, 2, {"a": 2}, ""),
]
PREDICTIONS = [EndPredicted(0.5, 61.0), EndPredicted(20.0, 95.5)]
SIZES = [
    RunPriced(0.4, 1.0, 0.5, None, 540.0),
    ExecutorsAsked(0.5, 4, "the cheapest start"),
    ExecutorsHeld(20.0, 3),
]
LATER_ENTRIES = [
    InputAwaited(2.0, "train", "it waits for /data/in"),
    InputAwaited(9.0, "train", "/data/in arrived", arrived=True),
    AttemptEnded(12.0, "train", 1, 9.5, 11.5, "it had nothing to do (exit code 99)", nothing_to_do=True),
]
DOCUMENTS = {
    "receipt-1-s3.msgpack": Receipt(({},), arrival=PendingCopy(STAGED_ON_S3, {}, FILES, True)),
    "claim-1.msgpack": Claim(RUN, "/project/.paceline", "node", 100, 1769824799.0, ("model", "scores")),
    "receipt-1.msgpack": Receipt((FILES,)),
    "manifest-1.msgpack": Manifest("/in", {"part-0": (5, 7, b"\1" * 32)}, {"part-0": (5, 8, b"\1" * 32)}),
    "salt-1.msgpack": Salt(SALT),
    "result-1.msgpack": StoredResult(
        "train", RUN, 1, 2, SALT, "1" * 32, {"cwd": "2" * 32}, {"/project/train.py": "3" * 32},
        ("4" * 32, None), {"clean": f"{RUN}/1"}, (FINGERPRINT, None), {"2": {"part-7": 64}},
    ),
}  # fmt: skip


def journal_of(path, *contents):
    payloads = map(msgpack.packb, contents)
    path.write_bytes(b"".join(msgpack.packb((zlib.crc32(payload), payload)) for payload in payloads))
    return Journal(path)


def test_the_first_journal_opens():
    journal = Journal(SAMPLES / "journal-1.msgpack")
    assert journal.entries() == ENTRIES
    assert Journal(SAMPLES / "journal-1-s3.msgpack").entries() == ENTRIES_ON_S3
    assert Journal(SAMPLES / "journal-1-late-input.msgpack").entries() == LATER_ENTRIES
    assert Journal(SAMPLES / "journal-1-improvement.msgpack").entries() == IMPROVEMENT
    assert Journal(SAMPLES / "journal-1-predictions.msgpack").entries() == PREDICTIONS
    assert Journal(SAMPLES / "journal-1-sizes.msgpack").entries() == SIZES
    assert set(map(type, ENTRIES + ENTRIES_ON_S3 + LATER_ENTRIES + IMPROVEMENT + PREDICTIONS + SIZES)) == set(
        get_args(Entry)
    )
    assert result_of(RecordedRun(journal.records())).met


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_first_documents_open(name):
    assert read_document(type(DOCUMENTS[name]), SAMPLES / name) == DOCUMENTS[name]


def test_stored_names_and_fingerprints_are_still_computed_alike():
    assert fingerprint(FILES) == FINGERPRINT
    assert safe_name("model.csv") == "model-csv-054abf00fd43"


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_damaged_document_counts_as_absent(tmp_path, name):
    whole = (SAMPLES / name).read_bytes()
    for content in (b"", b"\x07", b"\xc1", whole[:-1], whole + b"\0"):
        (tmp_path / name).write_bytes(content)
        assert read_document(type(DOCUMENTS[name]), tmp_path / name) is None


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "salt").write_bytes(msgpack.packb({"format": "paceline-salt", "version": 2}))
    with pytest.raises(PipelineError, match="upgrade Paceline"):
        read_document(Salt, tmp_path / "salt")
    with pytest.raises(PipelineError, match="upgrade Paceline"):
        journal_of(tmp_path / "journal", {"format": "paceline-journal", "version": 2}).entries()


def test_unknown_entries_and_fields_are_ignored(tmp_path):
    header = {"format": "paceline-journal", "version": 1}
    ended = {"type": "RunEnded", "at": 1.0, "status": "succeeded", "reason": "", "cost": 3}
    journal = journal_of(tmp_path / "journal", header, {"type": "Later"}, ended)
    assert journal.entries() == [RunEnded(1.0, "succeeded", "")]
