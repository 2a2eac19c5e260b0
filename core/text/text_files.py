"""Reads a file that a person saved, as text with plain line ends."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeAlias, cast

from memdesk.core.errors import InvalidInput
from memdesk.core.text import limits

DAMAGE = (OSError, EOFError, zlib.error)
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_CHUNK = 256 * 1024
_Stream: TypeAlias = "io.BufferedReader[Any]"


def read_text(path: Path, encoding: str | None = None, errors: str = "strict") -> str:
    """The file's text, in `encoding` or else any Unicode one. A code page cannot be guessed."""
    with open_bytes(path) as file:
        return text_of(unzipped(file), str(path), encoding, errors)


def text_or_nothing(path: Path, encoding: str | None = None, errors: str = "replace") -> str:
    """The file's text, or nothing if it is missing, unreadable or huge."""
    with suppress(InvalidInput, OSError, ValueError):
        if path.is_file():
            return read_text(path, encoding, errors)
    return ""


def with_encoding_hint(complaint: str) -> str:
    """Add the advice to use --encoding, on this file alone since it would garble a UTF-8 one."""
    hint = " Or give this file alone, with its code page: --encoding cp1252"
    return complaint + hint if complaint.endswith(limits.CONVERT) else complaint


def open_bytes(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def unzipped(file: IO[bytes]) -> _Stream:
    """The file as a buffered stream, which is unpacked if it is gzip or Zstandard."""
    # A second buffer would fill itself in one go, and lose all that it held at any damage.
    stream = file if isinstance(file, io.BufferedReader) else io.BufferedReader(cast(Any, file))
    if stream.peek(2).startswith(b"\x1f\x8b"):
        return unpacked(stream, gzip.open)
    if stream.peek(4).startswith(_ZSTANDARD):  # Codex packs its older sessions this way.
        return unpacked(stream, _open_zstandard)
    return stream


def _open_zstandard(file: Any) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    def read1(size: int) -> bytes:
        try:
            return stream.read1(size)
        except zstd.ZstdError as error:
            raise OSError from error

    stream = zstd.ZstdFile(file)
    return SimpleNamespace(read1=read1)


def unpacked(file: IO[bytes], open_packed: Callable[[Any], Any]) -> _Stream:
    """Unpack a file of any size as it is read. A part that swells past the limit is refused."""
    return io.BufferedReader(_Unpacked(file, open_packed))


class _Unpacked(io.RawIOBase):
    """Unpacks a part ahead of its reader, who would spend far longer on a bomb's many lines."""

    def __init__(self, file: IO[bytes], open_packed: Callable[[Any], Any]) -> None:
        self._file, self._packed_size = file, 0
        self._stream = open_packed(SimpleNamespace(read=self._read_packed))
        self._part = io.BytesIO()
        self._fault: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        size = self._part.readinto(buffer)
        if not size and not self._fault:
            self._unpack_a_part()
            size = self._part.readinto(buffer)
        if not size and self._fault:
            raise self._fault
        return size

    def _read_packed(self, size: int) -> bytes:
        data = self._file.read(size)
        self._packed_size += len(data)
        return data

    def _unpack_a_part(self) -> None:
        self._part, self._packed_size = io.BytesIO(), 0
        try:
            while self._packed_size < limits.PACKED_BYTES and (chunk := self._stream.read1(_CHUNK)):
                self._part.write(chunk)
                if self._part.tell() > limits.UNPACKED_BYTES:
                    self._part = io.BytesIO()
                    times = limits.UNPACKED_BYTES // limits.PACKED_BYTES
                    raise InvalidInput(
                        f"The file unpacks to over {times} times its size, which is past the "
                        "limit. If you trust it, unpack it yourself and name the result."
                    )
        except Exception as error:  # What came before the damage is still handed over.
            self._fault = error
        self._part.seek(0)


def text_of(file: IO[bytes], name: str, encoding: str | None = None, errors: str = "strict") -> str:
    """The text of an open file, with plain line ends. `name` is for messages."""
    try:
        raw = file.read(limits.FILE_BYTES + 1)
    except DAMAGE:
        raise InvalidInput(f"{name} is cut short or damaged. Get a whole copy.") from None
    if len(raw) > limits.FILE_BYTES:
        raise InvalidInput(f"{name} is over the limit of 32 MiB. Split it.")
    try:
        text = raw.decode(encoding or json.detect_encoding(raw), errors)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            f"{name} is not {encoding or 'UTF-8 or UTF-16'} text, from line {line}. "
            f"{limits.CONVERT}"
        ) from None
    # Files joined by `cat` or `copy` hold byte order marks and end-of-file marks.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    return text.removeprefix("\ufeff").removesuffix("\x1a")
