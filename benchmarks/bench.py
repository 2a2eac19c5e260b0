"""What every benchmark is given: the data, the sizes, ready-made stores and a way to run."""

import hashlib
import inspect
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from benchmarks import notes, stores
from benchmarks.programs import Install
from memdesk.config.settings import Settings, load_settings
from memdesk.core.desk import Desk
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import configured_model
from memdesk.core.store import schema

PROGRAM = Path(sys.executable).with_name("memdesk")


class Skipped(Exception):
    """The benchmark cannot run here. The message says why."""


@dataclass(frozen=True)
class Bench:
    data: Path | None
    """The folder of public data sets, if one was named."""
    sizes: tuple[int, ...]
    cache: Path
    """Kept between runs: the model, the guard's rules, vectors and stores."""
    scratch: Path
    """Emptied after each benchmark."""
    repositories: tuple[Path, ...] = ()
    """Git repositories to take real command output from."""

    def data_file(self, name: str) -> Path:
        """For data that nothing can stand in for. Without it, the benchmark is skipped."""
        if self.data is None or not (self.data / name).exists():
            raise Skipped(f"it needs {name}. Name its folder with DATA=")
        return self.data / name

    def notes(self, size: int) -> list[str]:
        """The texts in `store(size)`, in order of row."""
        return notes.notes(self.data, size)

    def queries(self, most: int = 200) -> list[str]:
        return notes.questions(self.data, most)

    def folder(self) -> Path:
        folder = self.scratch / str(len(list(self.scratch.iterdir())))
        folder.mkdir()
        return folder

    def store(self, size: int, waiting: int = 0) -> Path:
        """A private copy of a store with every keyword entry and real vector in place.

        Its memories are global. All are active but the last `waiting`, which await review.
        """
        texts = self.notes(size)
        parts = [inspect.getsource(stores), *schema.migrations(), *texts]
        recipe = hashlib.sha256("\0".join(parts).encode()).hexdigest()
        kept = self.cache / "stores" / f"{size}-{waiting}-{recipe[:12]}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(kept.with_suffix(".lock")):
            is_whole = kept.with_suffix(".whole")
            if not is_whole.exists():
                print(f"Building a store of {size:,}. This is done once.", file=sys.stderr)
                shutil.rmtree(kept, ignore_errors=True)
                with self.desk(kept / "memory.db") as desk:
                    stores.fill(desk, texts, waiting)
                is_whole.touch()
            # Also mends whatever a change to the index or the vectors has outdated.
            with self.desk(kept / "memory.db") as desk:
                Person(desk).upkeep.prepare_search()
            copy = shutil.copytree(kept, self.folder() / "store")
        os.sync()  # Or the first commit that is timed would wait for the copy.
        return copy / "memory.db"

    def settings(self, store: Path) -> Settings:
        return load_settings().but(store=store, cache=self.cache)

    def desk(self, store: Path, folder: Path | None = None) -> Desk:
        """For filling a store. It looks vectors up by text, so never time anything on it."""
        settings = self.settings(store)
        model = stores.CachedModel(configured_model(settings), self.cache / "vectors.db")
        return Desk(settings, folder, model=model)

    def install(self, store: Path | None = None) -> Install:
        """The installed program in a home of its own, on this store or a new one."""
        home = self.folder()
        return Install.sandboxed(
            str(PROGRAM),
            home,
            MEMDESK_STORE=str(store or home / "memory.db"),
            MEMDESK_CACHE=str(self.cache),
        )

    def install_in_project(self, store: Path | None = None) -> Install:
        """The same, working in a git repository, which costs what it costs a user."""
        install = self.install(store)
        git = replace(install, command=["git", "-c", "user.name=dev", "-c", "user.email=dev@test"])
        git.output("init")
        git.output("remote", "add", "origin", "https://example.org/acme/api.git")
        git.output("commit", "--allow-empty", "--message", "Start")
        return install
