"""Every test runs in a throwaway home, with no agent marker and no setting from outside."""

import gc
import itertools
import os
import shutil
import signal
import time
from contextlib import ExitStack, suppress
from hashlib import sha256

import pytest
from hypothesis import settings as hypothesis_settings

from memdesk.config import runtime_folder
from memdesk.config.agent_shells import AGENT_MARKERS
from memdesk.config.settings import DEFAULT_MODEL, load_settings
from memdesk.core.agent import Agent
from memdesk.core.desk import Desk
from memdesk.core.display import quietly
from memdesk.core.errors import ModelUnavailable, RuntimeMissing
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import OnnxModel
from memdesk.core.secrets.detection.detector import Detector
from tests.fork_server import forking
from tests.preloading import CACHE_VARIABLE, keep_empty_store, keep_vendor_rules
from tests.support import Cli, Clock, FakeModel, repository

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis_settings.load_profile("seeded")

_FOREIGN = (
    "MEMDESK_",
    "XDG_",
    "CLAUDE",
    "CODEX_",
    "GEMINI_",
    "OPENCODE_",
    "MEMORY",
    "BASIC_MEMORY_",
    "ENGRAM_",
    "GIT_",
    "TEXTUAL",
    "HF_HOME",
    "COLUMNS",
    "LINES",
)


def pytest_configure(config):
    keep_empty_store()
    if any("tests/clients" in each for each in config.args):
        return  # Codex's sandbox has a /dev of its own.
    # On a disk, the tests would wait longer for their stores' syncs than they compute.
    with suppress(OSError):
        memory = os.statvfs("/dev/shm")
        is_roomy = memory.f_bavail * memory.f_frsize > 2**30
        if is_roomy and not memory.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_collection_finish():
    """The modules and the tests stay to the end, so looking through them for cycles is wasted."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def children_get_every_signal():
    """Under nohup or `&` some signals are ignored. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def shared_cache(pytestconfig):
    """Kept between runs, so that the model is fetched and the guard's rules are compiled once."""
    folder = pytestconfig.cache.mkdir("memdesk")
    os.environ[CACHE_VARIABLE] = str(folder)
    keep_vendor_rules(folder)
    Detector(folder / "rules").warm()  # Or the first hook would compile them against its deadline.
    return folder


@pytest.fixture(scope="session")
def forked_program(shared_cache):
    """A command that does what the program does, and starts far sooner."""
    with forking() as command:
        yield command


@pytest.fixture(autouse=True)
def home(tmp_path, shared_cache, monkeypatch, request):
    folder = tmp_path / "home"
    folder.mkdir()
    for name in list(os.environ):
        if name.startswith(_FOREIGN) or name in (*AGENT_MARKERS, "NO_COLOR", "FORCE_COLOR"):
            monkeypatch.delenv(name)
    variables = {
        "HOME": folder,
        "TZ": "UTC",
        "TERM": "xterm-256color",
        "MEMDESK_STORE": folder / "store" / "memory.db",
        "MEMDESK_CACHE": shared_cache,
        "MEMDESK_MODEL": "none",
        "MEMDESK_NAME": "dev",
        "MEMDESK_CLAUDE_MANAGED": folder / "managed",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    time.tzset()
    failed = request.session.testsfailed
    runtime = runtime_folder.find(create=True)
    yield folder
    shutil.rmtree(runtime, ignore_errors=True)
    # It may be in memory. pytest's own removal would hand the same path to the next test, where a
    # recorder that this one left running could write.
    if request.session.testsfailed == failed:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def settings(home):
    return load_settings()


@pytest.fixture
def real_model(settings, monkeypatch):
    """The default model. Programs that the test starts use it too."""
    monkeypatch.setenv("MEMDESK_MODEL", DEFAULT_MODEL)
    model = OnnxModel(load_settings())
    try:
        model.fetch(quietly)
    except ModelUnavailable as error:
        if os.environ.get("CI") and not isinstance(error, RuntimeMissing):
            raise
        pytest.skip(str(error))
    return model


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def model():
    return FakeModel()


@pytest.fixture
def new_id():
    numbers = itertools.count()
    return lambda: sha256(b"%d" % next(numbers)).hexdigest()[:32]


@pytest.fixture
def open_desk(settings, clock, model, new_id):
    """Opens the test's store once more, as another process would."""
    with ExitStack() as stack:

        def open_one(folder=None, model=model, **changed_settings):
            chosen = settings.but(**changed_settings)
            return stack.enter_context(
                Desk(chosen, folder, clock=clock, new_id=new_id, model=model)
            )

        yield open_one


@pytest.fixture
def api(home):
    return repository(home / "api")


@pytest.fixture
def desk(open_desk):
    return open_desk()


@pytest.fixture
def person(desk):
    return Person(desk)


@pytest.fixture
def agent(desk):
    return Agent(desk, "codex", "session-1")


@pytest.fixture
def cli(home, forked_program):
    runner = Cli(home, forked_program)
    yield runner
    runner.close()
