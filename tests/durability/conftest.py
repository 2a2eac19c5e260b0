import os

import pytest

from benchmarks.programs import Install
from memdesk.core.store import database, scrubbing
from tests.support import PROGRAM

pytest.register_assert_rewrite("tests.durability.machine")


@pytest.fixture
def store(settings):
    return settings.store


@pytest.fixture
def install(home):
    return Install([PROGRAM], home, os.environ)


@pytest.fixture
def forked(home, forked_program):
    """Starts sooner than `install`, for a test that does not depend on how the program ends."""
    return Install(forked_program, home, os.environ)


@pytest.fixture
def impatient(monkeypatch):
    """Shortens every wait for a lock, for the tests in which it is never freed."""
    monkeypatch.setattr(database, "PATIENCE", 0.1)
    monkeypatch.setattr(scrubbing, "PATIENCE", 0.1)
    monkeypatch.setattr("memdesk.core.search.keyword_index.PATIENCE", 0.1)
    monkeypatch.setattr("memdesk.core.search.keyword_index._SEARCH_PATIENCE", 0.1)
    monkeypatch.setattr("memdesk.core.demo_and_doctor.doctor._LOCK_PATIENCE", 0.1)
