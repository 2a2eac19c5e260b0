"""Each problem that doctor finds, and that the fix which it gives works."""

import subprocess
from types import SimpleNamespace

import pytest

from memdesk.core.demo_and_doctor import doctor
from memdesk.core.search.vectors import EMBEDDED_PER_SEARCH
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.detection.kingfisher import Readiness
from memdesk.core.store.store_files import StoreFiles
from tests.durability.children import held, index_lock
from tests.durability.stores import checks, fill, filler, verdict
from tests.support import note


@pytest.fixture(autouse=True)
def roomy_disk(monkeypatch):
    disk = SimpleNamespace(free=10**10)
    monkeypatch.setattr(doctor.shutil, "disk_usage", lambda folder: disk)
    return disk


def problems(settings):
    # Whether the guard can cache its rules depends on the folders above the checkout.
    found = {name: check for name, check in checks(settings).items() if check.level != "ok"}
    return {name: c for name, c in found.items() if (name, c.level) != ("guard", "warning")}


def test_a_sound_store_passes_every_check(person, cli):
    note(person, "one")

    report = cli.json("doctor", person=False)

    assert report["ok"]
    details = {check["name"]: check["detail"] for check in report["checks"]}
    assert {"store", "index", "model", "guard", "permissions"} <= details.keys()
    assert "1 memory" in details["store"]


def test_a_missing_store_is_not_passed_off_as_a_sound_one(settings):
    assert "There was no store" in verdict(settings, "store").detail


def test_files_that_others_can_read(person, settings, store):
    person.upkeep.prepare_search()
    assert problems(settings) == {}
    store.chmod(0o644)
    StoreFiles(store).index.chmod(0o755)

    (problem,) = problems(settings).values()
    assert (problem.name, problem.level) == ("permissions", "failed")

    subprocess.run(problem.detail.partition("Fix that with: ")[2], shell=True, check=True)
    assert problems(settings) == {}


def test_a_damaged_index(person, settings, store, cli):
    person.upkeep.prepare_search()
    (StoreFiles(store).index / "meta.json").write_text("{")

    assert problems(settings)["index"].detail.endswith("memdesk reindex")

    cli.run("reindex")
    assert problems(settings) == {}


def test_an_index_lock_that_is_never_freed(impatient, person, settings, store):
    with held(index_lock, store):
        assert "Let it finish, or end it" in problems(settings)["index"].detail
    assert problems(settings) == {}


def test_a_backlog_of_vectors(person, settings, model, monkeypatch):
    monkeypatch.setattr(doctor, "configured_model", lambda settings: model)
    fill(person, filler(EMBEDDED_PER_SEARCH + 1))

    assert problems(settings)["vectors"].detail.endswith("memdesk reindex")

    person.upkeep.prepare_search(rebuild=True)
    assert problems(settings) == {}


@pytest.mark.parametrize(("free", "level"), [(10**7, "warning"), (0, "failed")])
def test_little_free_space(settings, roomy_disk, free, level):
    roomy_disk.free = free
    problem = problems(settings)["disk"]
    assert problem.level == level and "Free some space" in problem.detail


def test_a_model_folder_without_a_model(settings, home):
    pytest.importorskip("fastembed")
    problem = problems(settings.but(model=str(home)))["model"]
    assert problem.level == "failed" and "Correct the 'model' setting" in problem.detail


def test_a_guard_that_cannot_start(settings, home):
    (home / "cache").write_text("in the way")
    problem = problems(settings.but(cache=home / "cache"))["guard"]
    assert problem.level == "failed" and "can be created" in problem.detail


def test_a_guard_that_finds_nothing(settings, monkeypatch):
    monkeypatch.setattr(Detector, "find", lambda detector, text, doubts=False: [])
    assert "Reinstall memdesk" in problems(settings)["guard"].detail


def test_a_guard_that_cannot_keep_its_rules(settings, monkeypatch):
    monkeypatch.setattr(Detector, "warm", lambda detector: Readiness.UNCACHED)
    assert "writable by you alone" in verdict(settings, "guard").detail
