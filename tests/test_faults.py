"""Crashes, a full disk, and any order of changes."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from bookwheel import Document
from faults import kill_writers, open_library
from helpers import MODES, notes, python, texts


@pytest.mark.slow
def test_killed_writers_lose_nothing(tmp_path):
    assert kill_writers(tmp_path, kills=5, seed=1) > 5


FILL_THE_DISK = """
import resource, sys, bookwheel, faults, helpers
library = faults.open_library(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
try:
    for n in range(1000):
        library.store().add([bookwheel.Document(str(n), faults.version(n))])
except bookwheel.StorageError as error:
    print(n, error)
"""


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(home):
    """A limit on the size of files makes writes fail as a full disk does."""
    written, message = (
        python(FILL_THE_DISK, home, stdout=subprocess.PIPE).communicate(timeout=120)[0].split(" ", 1)
    )
    assert "that the disk has room" in message and int(written) > 3
    with open_library(home) as library:
        assert {document.name for document in library.store().documents()} == set(
            map(str, range(int(written)))
        )
        assert library.check().problems == [] and library.store().add(notes("More room.")).failed == []


class Handles(RuleBasedStateMachine):
    """Two open libraries on one folder, against a dictionary."""

    which, names = st.integers(0, 1), st.sampled_from("abcde")

    def __init__(self):
        super().__init__()
        self.folder, self.expected, self.steps = Path(tempfile.mkdtemp()), {}, 0
        self.home = self.folder / "library"
        self.libraries = [open_library(self.home), open_library(self.home)]

    @rule(which=which, name=names, even=st.booleans())
    def add_or_update(self, which, name, even):
        self.steps += 1
        self.expected[name] = (f"note number {self.steps}", even)
        self.libraries[which].store().add([Document(name, self.expected[name][0], attributes={"even": even})])

    @precondition(lambda self: self.expected)
    @rule(which=which, data=st.data())
    def remove(self, which, data):
        name = data.draw(st.sampled_from(sorted(self.expected)))
        self.libraries[which].store().remove(name)
        del self.expected[name]

    @rule(which=which, even=st.none() | st.booleans())
    def search(self, which, even):
        wanted = sorted(text for text, own in self.expected.values() if even in (None, own))
        for mode in MODES:
            where = None if even is None else {"even": even}
            assert sorted(texts(self.libraries[which].search("note", 50, mode, False, where))) == wanted

    @rule(which=which)
    def reopen(self, which):
        self.libraries[which].close()
        self.libraries[which] = open_library(self.home)

    @rule()
    def lose_the_indexes(self):
        shutil.rmtree(self.home / "indexes", ignore_errors=True)

    @precondition(lambda self: self.steps)
    @rule(which=which, tokens=st.sampled_from([100, 200]))
    def reindex(self, which, tokens):
        self.libraries[which].store().reindex(chunk_tokens=tokens)

    def teardown(self):
        for which, library in enumerate(self.libraries):
            self.search(which, None)
            assert library.check(repair=False).problems == []
            library.close()
        shutil.rmtree(self.folder)


TestAnyOrderOfChanges = Handles.TestCase
TestAnyOrderOfChanges.settings = settings(max_examples=15, stateful_step_count=20)
