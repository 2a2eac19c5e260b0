"""Building stores, damaging them, and looking at them from outside."""

import io
import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from unittest import mock

import tantivy

from memdesk.core.demo_and_doctor import doctor
from memdesk.core.desk import Desk
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.store import schema
from memdesk.core.store.store_files import StoreFiles
from tests.support import FakeModel, files_holding, piped_in

PAGE = 4096
MARKER = "zqvxkjwmarkq"
"""A word that nothing else holds, and that is its own index term."""

SECOND_MIGRATION = """ALTER TABLE memories ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
CREATE TABLE upgrades (done INTEGER);
INSERT INTO upgrades VALUES (1);
"""


@contextmanager
def opened(settings):
    """A person at the store, which is closed again afterwards."""
    with Desk(settings, None, model=FakeModel()) as desk:
        yield Person(desk)


def next_release(script=SECOND_MIGRATION):
    return mock.patch.object(schema, "migrations", return_value=[*schema.migrations(), script])


def fill(person, texts):
    lines = "\n".join(json.dumps({"text": text}) for text in texts)
    report = piped_in(person, io.BytesIO(lines.encode()), "notes.jsonl", Options(approve=True))
    assert report.added == len(texts)


def filler(amount, start=0):
    return [
        f"filler {n} " + "lorem ipsum " * (n % 23) + "end" for n in range(start, start + amount)
    ]


def active(reader):
    return sorted(memory.text for memory in reader.at_rows(reader.browse()))


def only(person, query):
    (hit,) = person.search(query).hits
    return hit.memory


def searched(reader, query):
    """Weak hits only fill the list, by a closeness that in the fake model is chance."""
    return sorted(hit.memory.text for hit in reader.search(query, 100).hits if not hit.is_weak)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def checks(settings):
    return {check.name: check for check in doctor.run_checks(settings)}


def verdict(settings, name):
    """One of doctor's checks, without the slower ones after it."""
    with closing(doctor.run_checks(settings)) as examined:
        return next(check for check in examined if check.name == name)


def fingerprint(path):
    """Taken by another process, since closing the file here would drop SQLite's locks on it."""
    return subprocess.run(["cksum", path], capture_output=True, check=True).stdout.split()[:2]


def indexed_terms(store, prefix):
    """Tantivy compresses its terms, so a search of the bytes can miss one. Deleted ones count."""
    folder = StoreFiles(store).index
    if not (folder / "meta.json").exists():
        return []
    searcher = tantivy.Index.open(str(folder)).searcher()
    return [t for field in ("terms", "words") for t, _ in searcher.terms_with_prefix(field, prefix)]


def traces(store, text):
    return files_holding(store.parent, text) + indexed_terms(store, text.lower())


def _overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def _ruin_a_page(path):
    ((root,),) = sql(path, "SELECT rootpage FROM sqlite_master WHERE name = 'memories'")
    _overwrite(path, (root - 1) * PAGE, b"\xa5" * PAGE)


def _ruin_the_schema(path):
    _overwrite(path, path.read_bytes().index(b"CREATE TABLE lessons") + 7, b"\xd8\xe1")


DAMAGE = {
    "header": lambda path: _overwrite(path, 0, b"\xa5" * 100),
    "middle page": _ruin_a_page,
    "schema": _ruin_the_schema,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zero length": lambda path: path.write_bytes(b""),
}
"""Ways to damage a store that no process has open."""
