"""Where the embedding model comes from. Only `fetch` ever touches the network."""

import errno
import re
import shutil
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from memdesk.config.private_files import PRIVATE_FOLDER, is_clutter
from memdesk.config.settings import DEFAULT_MODEL, Settings
from memdesk.core.display import Progress
from memdesk.core.errors import ModelMissing, ModelOff, ModelUnavailable, RuntimeMissing, StoreBusy
from memdesk.core.search import indexed_text
from memdesk.core.search.model_download import (
    DEFAULT_RELEASE,
    KEYWORD_ONLY,
    Release,
    download,
    not_downloaded,
)
from memdesk.core.store.store_files import locked

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


_SWITCHED_OFF = f"{KEYWORD_ONLY}: the 'model' setting is none."
_RECEIPT, _STAMP = "memdesk-checksum", "memdesk-last-checked"


class Embedder(Protocol):
    """A loaded model, which turns texts into vectors."""

    identity: str
    """Vectors are compared only with those of the same identity."""
    baseline: float
    """The cosine that this model gives to unrelated texts."""
    is_multilingual: bool
    """Whether it reads more than English."""

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """One row of unit length for each stored text."""

    def embed_query(self, text: str) -> "NDArray[np.float32]":
        """Some models were trained to read a query otherwise than what it looks for."""


class Model(Protocol):
    """An embedding model that may be yet to be loaded, or fetched."""

    def identity(self) -> str:
        """The identity of the embedder, without loading it. Raises ModelUnavailable."""

    def load(self) -> Embedder:
        """Raises ModelUnavailable at once if the model is not on this machine."""

    def fetch(self, progress: Progress) -> None:
        """Download the model, unless a sound copy is there."""


def configured_model(settings: Settings) -> Model:
    """The model that the settings name. Nothing is loaded or fetched yet."""
    return NoModel() if settings.model.lower() == "none" else OnnxModel(settings)


class NoModel:
    """Stands in when the model is switched off, so that search is by keyword."""

    def identity(self) -> str:
        raise ModelOff(_SWITCHED_OFF)

    def load(self) -> Embedder:
        raise ModelOff(_SWITCHED_OFF)

    def fetch(self, progress: Progress) -> None:
        """There is nothing to fetch."""


class OnnxModel:
    """A model in the cache or in a folder of the user's, which fastembed runs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._name = settings.model
        self._is_local = self._name.startswith(("/", "~", "."))
        self._cache = settings.cache / "models"
        slug = re.sub(r"[^\w.-]", "--", self._name)
        self._folder = Path(self._name).expanduser() if self._is_local else self._cache / slug
        self._pins = DEFAULT_RELEASE.pins if self._name == DEFAULT_MODEL else {}
        self._embedder: Embedder | None = None
        self._mutex = threading.Lock()

    def identity(self) -> str:
        if self._embedder:
            return self._embedder.identity
        _require_runtime()
        try:
            if self._is_local:
                if any(self._folder.rglob("*.onnx")):
                    return self._identified("local", _checksum(self._folder))
                raise ModelUnavailable(
                    f"{KEYWORD_ONLY}: {self._folder} holds no .onnx file. "
                    "Correct the 'model' setting."
                )
            if not (self._folder / _RECEIPT).exists():
                raise ModelMissing(
                    f"{KEYWORD_ONLY}: the model is not downloaded. Fetch it with: memdesk reindex"
                )
            # The files are read again only if they have been touched since they were checked.
            if self._is_untouched() or self._verify():
                return self._identified(self._name, (self._folder / _RECEIPT).read_text())
        except OSError as error:
            raise self._broken(str(error.strerror)) from error
        raise self._broken("its files are damaged")

    def _identified(self, name: str, checksum: str) -> str:
        # Vectors that were made behind another prefix are of no use.
        prefix = indexed_text.prefixes_of(self._name, self._folder).passage
        return f"{name} {checksum} {prefix}".strip()

    def load(self) -> Embedder:
        with self._mutex:
            if self._embedder is None:
                identity = self.identity()
                from memdesk.core.search import onnx

                name = None if self._is_local else self._name
                try:
                    leads = indexed_text.prefixes_of(self._name, self._folder)
                    threads = self._settings.threads
                    self._embedder = onnx.load(name, self._folder, identity, leads, threads)
                except Exception as error:  # onnxruntime and tokenizers share no base but this.
                    raise self._broken(str(error).partition("\n")[0][:200]) from error
            return self._embedder

    def fetch(self, progress: Progress) -> None:
        _require_runtime()
        if self._is_local or self._is_sound():
            return
        if not self._settings.download_model:
            raise ModelUnavailable(
                f"{KEYWORD_ONLY}: the model is not here, and the 'download_model' setting is "
                "off. Turn it on, or set 'model' to a local folder."
            )
        release = self._release()
        try:
            self._cache.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            with locked(self._cache / "download.lock", seconds=600):
                if not self._is_sound():
                    if not self._pins:  # Nothing tells which of its files is the damaged one.
                        shutil.rmtree(self._folder, ignore_errors=True)
                    download(release, self._folder, progress)
                    (self._folder / _RECEIPT).write_text(_checksum(self._folder))
                    (self._folder / _STAMP).write_bytes(_stamp(self._folder))
        except StoreBusy as error:
            raise not_downloaded("another memdesk is fetching it", "When it is done") from error
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            mend = "Free some space" if is_full else "Check that folder"
            raise not_downloaded(
                f"{self._cache} cannot be written: {error.strerror or error}",
                f"{mend}, or change the 'cache' setting. Then",
            ) from error

    def _release(self) -> Release:
        if self._name == DEFAULT_MODEL:
            return DEFAULT_RELEASE
        from memdesk.core.search import onnx

        if release := onnx.built_in_release(self._name):
            return release
        raise ModelUnavailable(
            f"{KEYWORD_ONLY}: fastembed has no model named {self._name}. Set 'model' to one "
            "of its built-in names or to a folder's full path, or remove the setting."
        )

    def _is_sound(self) -> bool:
        try:
            return self._verify()
        except OSError:
            return False

    def _is_untouched(self) -> bool:
        try:
            return (self._folder / _STAMP).read_bytes() == _stamp(self._folder)
        except OSError:
            return False

    def _verify(self) -> bool:
        """Read every file, and leave a stamp if they are sound."""
        receipt, stamp = (self._folder / _RECEIPT).read_bytes(), _stamp(self._folder)
        is_sound = receipt == _checksum(self._folder).encode() and all(
            pin.matches(self._folder / name) for name, pin in self._pins.items()
        )
        with suppress(OSError):  # A cache that is read-only is checked each time.
            (self._folder / _STAMP).write_bytes(stamp if is_sound else b"")
        return is_sound

    def _broken(self, cause: str) -> ModelUnavailable:
        mend = "Check that folder." if self._is_local else "Fetch it again with: memdesk reindex"
        return ModelUnavailable(
            f"{KEYWORD_ONLY}: the model in {self._folder} cannot be loaded ({cause}). {mend}"
        )


def _require_runtime() -> None:
    if not (find_spec("fastembed") and find_spec("onnxruntime")):
        raise RuntimeMissing(
            f"{KEYWORD_ONLY}: the model's runtime is not installed, since onnxruntime has no "
            "build for some systems and Pythons. Reinstall memdesk under Python 3.13 to try for it."
        )


def _files(folder: Path) -> list[Path]:
    """The weights and the tokenizer."""
    # A few of fastembed's built-in models are plain tables, with no ONNX file.
    weights = sorted(folder.rglob("*.onnx")) or sorted(folder.glob("*.safetensors"))
    return [it for it in (*weights, *sorted(folder.glob("*.json"))) if not is_clutter(it)]


def _stamp(folder: Path) -> bytes:
    statuses = map(Path.stat, _files(folder))
    return str([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses]).encode()


def _checksum(folder: Path) -> str:
    checksum = 0
    for file in _files(folder):
        with file.open("rb") as content:
            while block := content.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
