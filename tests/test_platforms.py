"""Where a dependency has no wheel: what is installed, and how memdesk gets by."""

import re
import runpy
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from memdesk.core.demo_and_doctor import doctor
from memdesk.core.errors import SecretRefused
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import configured_model
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.detection.kingfisher import FORMATS
from tests.secrets.fakes import Fakes
from tests.support import found, note

ROOT = Path(__file__).parent.parent
MODEL, SCANNER = "fastembed", "kingfisher-secret-scanner"


@pytest.mark.parametrize(
    ("kernel", "machine", "python", "expected"),
    [
        (None, "x86_64", "3.14", {MODEL, SCANNER}),
        (None, "aarch64", "3.15", {SCANNER}),
        (25, "arm64", "3.14", {MODEL, SCANNER}),
        (24, "x86_64", "3.13", {MODEL, SCANNER}),
        (24, "x86_64", "3.14", {SCANNER}),
        (22, "arm64", "3.13", {MODEL, SCANNER}),
        (22, "arm64", "3.14", {SCANNER}),
        (21, "arm64", "3.13", {SCANNER}),
        (19, "x86_64", "3.11", set()),
    ],
)
def test_markers_ask_only_for_what_has_a_wheel(kernel, machine, python, expected):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    environment = {
        "sys_platform": "darwin" if kernel else "linux",
        "platform_version": f"Darwin Kernel Version {kernel}.6.0: Mon" if kernel else "#1 SMP",
        "platform_machine": machine,
        "python_version": python,
    }

    asked = {
        each.name
        for each in map(Requirement, listed)
        if not each.marker or each.marker.evaluate(environment)
    }

    assert asked & {MODEL, SCANNER} == expected


@pytest.mark.parametrize(
    ("platforms", "tag"),
    [
        (["linux_x86_64", "musllinux_1_2_x86_64"], "py3-none-musllinux_1_2_x86_64"),
        (["linux_x86_64", "manylinux_2_17_x86_64"], "py3-none-linux_x86_64"),
        (["linux_x86_64", "manylinux_2_28_x86_64"], None),
        (["macosx_14_0_arm64"], None),
    ],
)
def test_a_wheel_built_without_a_recent_glibc_leaves_both_out(monkeypatch, platforms, tag):
    monkeypatch.setattr(tags, "platform_tags", lambda: platforms)
    builder, built = WheelBuilder(str(ROOT)), {}
    hook = runpy.run_path(str(ROOT / "hatch_build.py"))["WithoutGlibc"]

    hook(str(ROOT), {}, builder.config, builder.metadata, "", "wheel").initialize("standard", built)

    metadata = builder.config.core_metadata_constructor(builder.metadata)
    assert built.get("tag") == tag
    assert "Requires-Dist: tantivy" in metadata
    assert [f"Requires-Dist: {it}" in metadata for it in (MODEL, SCANNER)] == [tag is None] * 2


@pytest.fixture
def bare(monkeypatch):
    for name in ("fastembed", "onnxruntime", "kingfisher_sdk"):
        monkeypatch.setitem(sys.modules, name, None)


def test_without_the_runtime_search_is_by_keyword_and_says_so(bare, open_desk, settings, home):
    desk = open_desk(home)
    desk.model = configured_model(settings.but(model="some/model"))
    person = Person(desk)
    note(person, "otter")

    person.upkeep.warm_up()
    results = person.search("otter")

    assert found(results) == ["otter"]
    assert "keyword only: the model's runtime is not installed" in results.notice


def test_doctor_names_what_is_missing(bare, settings):
    checks = doctor.run_checks(settings.but(model="some/model"))

    problems = {it.name: (it.level, it.detail) for it in checks if it.level != "ok"}

    assert [level for level, _ in problems.values()] == ["warning", "warning"]
    assert "onnxruntime" in problems["model"][1]
    assert "Kingfisher is not installed" in problems["guard"][1]


def tokens(fakes):
    chars, hexes = fakes.chars, fakes.hex
    return [
        *(f"ops_eyJ{chars(250)}", f"pat{chars(14)}.{hexes(64)}", f"LTAI{chars(20)}"),
        *(f"ATATT3{chars(186)}", f"ABSK{chars(120)}", f"xkeysib-{hexes(64)}-{chars(16)}"),
        *(f"bkua_{hexes(40)}", f"csk-{chars(48).lower()}", f"CCIPAT_{chars(22)}_{hexes(40)}"),
        *(f"cfut_{chars(48)}", f"cio{chars(32)}", f"dapi{hexes(32)}", f"dop_v1_{hexes(64)}"),
        *(f"dt0c01.{chars(24).upper()}.{chars(64).upper()}", f"figd_{chars(40)}"),
        *(f"fm2_{chars(200)}", f"glptt-{hexes(40)}", f"glsa_{chars(32)}_{hexes(8)}"),
        *(f"gsk_{chars(52)}", f"HRKU-AA{chars(58)}", f"napi_{chars(64).lower()}"),
        *(f"nvapi-{chars(64)}", f"pplx-{chars(48)}", f"pcsk_{chars(6)}_{chars(63)}"),
        *(f"PMAK-{hexes(24)}-{hexes(34)}", f"pul-{hexes(40)}", f"rnd_{chars(28)}"),
        *(f"r8_{chars(37)}", f"rubygems_{hexes(48)}", f"squ_{hexes(40)}", f"sbp_{hexes(40)}"),
        *(f"{chars(14)}.atlasv1.{chars(67)}", f"SK{hexes(32)}", f"vcp_{chars(56)}"),
        f"xai-{chars(80)}",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_without_kingfisher_each_common_token_is_found_and_named(bare, tmp_path, seed):
    detector = Detector(tmp_path)

    for kind, token in zip(FORMATS, tokens(Fakes(seed)), strict=True):
        text = f"It printed ({token}), and stopped."
        assert [(it.kind, text[it.start : it.end]) for it in detector.find(text)] == [(kind, token)]


def test_without_kingfisher_a_token_is_refused_and_a_commit_is_not(bare, open_desk, home):
    person, fakes = Person(open_desk(home)), Fakes(1)

    assert note(person, f"Fixed in {fakes.hex(40)} with dapi{'0' * 32}").status == "active"
    for token in (f"ghp_{fakes.chars(36)}", fakes.aws_key_id(), fakes.vendor_token()):
        with pytest.raises(SecretRefused):
            note(person, f"It printed {token}")


def test_every_package_that_the_source_imports_is_declared():
    top = Path(__file__).parents[1]
    project = tomllib.loads((top / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["ocr"]
    declared = {canonicalize_name(Requirement(each).name) for each in wanted}
    folders = ("agents", "cli", "config", "core", "tui")
    source = "".join(file.read_text() for each in folders for file in (top / each).rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:from|import) (\w+)[\w.]*(?: import | as |$)", source))
    installed = packages_distributions()

    others = (imported & installed.keys()) - {"memdesk"}

    assert len(others) > 15
    for name in others:
        assert declared & set(map(canonicalize_name, installed[name])), name
