"""Looking for a name among a commit's files."""

import shutil

import pytest

from memdesk.core.git.file_history import FileTree, GitFailed
from memdesk.core.model import Name, NameKind
from tests.support import commit

NAME = Name(NameKind.IDENTIFIER, "load_config")


@pytest.fixture
def searches(api, home, monkeypatch):
    """Puts a git on the path that fails on one argument, and returns the log of its calls."""
    (api / "app.py").write_text("def load_config(): ...\n"), commit(api)

    def failing_on(argument):
        (home / "git").write_text(
            f'#!/bin/sh\necho "$*" >> "{home}/calls"\n'
            f'case " $* " in *" {argument} "*) exit 128;; esac\nexec {shutil.which("git")} "$@"\n'
        )
        (home / "git").chmod(0o755)
        monkeypatch.setenv("PATH", str(home), prepend=":")
        return home / "calls"

    return failing_on


def test_a_git_without_pcre_finds_it_the_slow_way(api, searches):
    calls = searches("-P")

    assert FileTree(api, "HEAD").locate([NAME]) == {NAME: "app.py"}
    assert "-wE" in calls.read_text()


def test_a_search_that_fails_for_another_reason_is_not_tried_the_slow_way(api, searches):
    calls = searches("HEAD")

    with pytest.raises(GitFailed):
        FileTree(api, "HEAD").locate([NAME])
    assert "-wE" not in calls.read_text()
