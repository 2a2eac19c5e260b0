"""What is slow to load and the same for every test, so that a process loads it once."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.store import schema
from tests.support import password

CACHE_VARIABLE = "TESTS_SHARED_CACHE"
"""Unlike memdesk's own, no test changes it."""


def keep_vendor_rules(shared_cache):
    """Kingfisher takes 0.4 s to read its rules, for each desk. Any other cache is read afresh."""
    try:
        import kingfisher_sdk
    except ModuleNotFoundError:
        return
    read = kingfisher_sdk.Rules
    read_once = cache(read)

    def rules(cache_dir):
        return (read_once if cache_dir == shared_cache / "rules" else read)(cache_dir=cache_dir)

    kingfisher_sdk.Rules = rules


def keep_empty_store():
    """A new store is copied from the first that the same migrations made, which saves 25 ms."""
    migrate = schema.migrate

    @cache
    def migrated(_scripts):
        with closing(schema.in_memory()) as db:
            migrate(db)
            return db.serialize()

    def copy_or_migrate(db):
        is_in_memory = not db.execute("PRAGMA database_list").fetchone()[2]
        if is_in_memory and not db.execute("PRAGMA page_count").fetchone()[0]:
            with closing(sqlite3.connect(":memory:")) as empty:
                empty.deserialize(migrated(tuple(schema.migrations())))
                empty.backup(db)
        else:
            migrate(db)

    schema.migrate = copy_or_migrate
    migrated(tuple(schema.migrations()))


def preload(*folders):
    """For a process that others are forked from."""
    shared_cache = Path(os.environ[CACHE_VARIABLE])
    keep_vendor_rules(shared_cache)
    keep_empty_store()
    for library in ("psutil", "filelock"):
        import_module(library)
    for folder in folders:
        package = import_module(f"memdesk.{folder}")
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            if module.name != "memdesk.core.search.onnx":  # Its runtime starts threads.
                import_module(module.name)
    # The guard compiles each of its patterns when a text first needs it.
    sample = f"The token is in https://a:{password()}@host, so run: x --password={password(1)}"
    Detector(shared_cache / "rules").find(sample, doubts=True)
