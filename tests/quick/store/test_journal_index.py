"""One application's entries, found without a look at all the others."""

from paceline.store.journal.entries import PublishEnded
from paceline.store.journal.file import Journal


def test_they_follow_other_writers_and_a_file_that_has_shrunk(tmp_path):
    path = tmp_path / "journal"
    own, other = Journal(path), Journal(path)
    assert own.entries_of("a") == []
    first, *later = (PublishEnded(name, attempt, True) for attempt, name in enumerate("abaa"))
    own.append(first)
    short = path.read_bytes()
    for journal, entry in zip((own, own, other), later, strict=True):
        journal.append(entry)
    assert own.entries_of("a") == other.entries_of("a") == [first, *later[1:]]
    path.write_bytes(short)
    assert own.entries_of("a") == [first]
    own.append(later[0])
    assert (own.entries_of("a"), own.entries()) == ([first], [first, later[0]])
