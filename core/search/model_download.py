"""Fetches a model's files from the hub with plain requests that say nothing about the user.

The hub's own client sends the user's token, and which agent and libraries are in use. fastembed's
retries for 12 s and tries other hosts.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.config.settings import DEFAULT_MODEL
from memdesk.core.display import Progress
from memdesk.core.errors import ModelUnavailable

if TYPE_CHECKING:
    import httpx2


KEYWORD_ONLY = "Searching by keyword only"
_HUB = "https://huggingface.co"
_STEP = "Downloading the model (kB)"
_SECONDS_OF_SILENCE = 30
_ONLINE = "When the network is back"
_MIRROR = "Check any proxy, and HF_ENDPOINT if it is set. Then"


@dataclass(frozen=True)
class Pin:
    """The size and checksum that a model's file must have."""

    size: int
    sha256: str

    def matches(self, file: Path) -> bool:
        """Whether a file has this size and checksum."""
        if not file.is_file() or file.stat().st_size != self.size:
            return False
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest() == self.sha256


@dataclass(frozen=True)
class Release:
    """Where a model is on the hub, and which of its files to fetch."""

    repository: str
    files: tuple[str, ...]
    optional_files: tuple[str, ...] = ()
    revision: str = "main"
    pins: Mapping[str, Pin] = field(default_factory=dict)
    may_need_token: bool = False


_PINS = {
    "config.json": Pin(650, "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7"),
    "special_tokens_map.json": Pin(
        125, "b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3"
    ),
    "tokenizer_config.json": Pin(
        366, "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3"
    ),
    "tokenizer.json": Pin(
        711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
    ),
    "onnx/model_quantized.onnx": Pin(
        22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
    ),
}
DEFAULT_RELEASE = Release(
    DEFAULT_MODEL, tuple(_PINS), revision="751bff37182d3f1213fa05d7196b954e230abad9", pins=_PINS
)


def not_downloaded(cause: str, when: str) -> ModelUnavailable:
    """The error for a failed download. `when` starts a sentence that ends in trying again."""
    return ModelUnavailable(
        f"{KEYWORD_ONLY}: the model could not be downloaded ({cause}). {when}, run: memdesk reindex"
    )


def download(release: Release, folder: Path, progress: Progress) -> None:
    """Fetch each file that has no copy matching its pin. Raises ModelUnavailable or OSError."""
    import httpx2

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise not_downloaded("HF_HUB_OFFLINE is set", "Unset it. Then")
    hub = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
    timeout = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    progress(_STEP, 0, 0)
    try:
        with httpx2.Client(
            base_url=f"{hub}/{release.repository}/resolve/{release.revision}/",
            headers={"User-Agent": "memdesk"},
            follow_redirects=True,
            timeout=int(timeout) if timeout.isdecimal() else _SECONDS_OF_SILENCE,
        ) as client:
            for name in (*release.files, *release.optional_files):
                if not (name in release.pins and release.pins[name].matches(folder / name)):
                    _fetch_file(client, release, name, folder / name, progress)
    except httpx2.TimeoutException as error:
        raise not_downloaded("the hub did not answer in time", _ONLINE) from error
    except httpx2.ProxyError as error:
        raise not_downloaded(f"the proxy refused: {error}", _MIRROR) from error
    # A malformed proxy address is a ValueError, and a SOCKS one without its package an ImportError.
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError, ImportError) as error:
        raise not_downloaded("the hub's or the proxy's address is unusable", _MIRROR) from error
    except httpx2.HTTPError as error:
        raise _network_fault(error) from error


def _fetch_file(
    client: "httpx2.Client", release: Release, name: str, file: Path, progress: Progress
) -> None:
    with client.stream("GET", name) as response:
        status = response.status_code
        if status == HTTPStatus.OK:
            return _save(response, release.pins.get(name), file, progress)
    if status == HTTPStatus.NOT_FOUND and name in release.optional_files:
        return None
    is_anonymous = "Authorization" not in client.headers
    if status == HTTPStatus.UNAUTHORIZED and release.may_need_token and is_anonymous:
        from huggingface_hub import get_token

        if token := get_token():
            client.headers["Authorization"] = f"Bearer {token}"
            return _fetch_file(client, release, name, file, progress)
    raise _refusal(status, name)


def _save(response: "httpx2.Response", pin: Pin | None, file: Path, progress: Progress) -> None:
    """The file gets its name only once it is whole and checked."""
    total = pin.size if pin else int(response.headers.get("Content-Length", 0))
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(file.name + ".partial")
    try:
        with partial.open("wb") as content:
            for block in response.iter_bytes():
                content.write(block)
                if pin and content.tell() > pin.size:
                    break
                progress(_STEP, content.tell() // 1000, max(total, content.tell()) // 1000)
        if pin and not pin.matches(partial):
            raise not_downloaded(f"{file.name} arrived with the wrong SHA-256 checksum", _MIRROR)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _refusal(status: int, name: str) -> ModelUnavailable:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return not_downloaded("the hub is limiting requests: HTTP 429", "In a few minutes")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return not_downloaded(f"the hub has a fault: HTTP {status}", "In a few minutes")
    if status == HTTPStatus.NOT_FOUND:
        return not_downloaded(f"the hub has no {name}: HTTP 404", _MIRROR)
    return not_downloaded(f"access to {name} was refused: HTTP {status}", _MIRROR)


def _network_fault(error: "httpx2.HTTPError") -> ModelUnavailable:
    import socket
    import ssl  # Every desk loads this module, and few download.

    host = error.request.url.host
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return not_downloaded(
                f"the TLS certificate of {host} is not trusted: {cause.verify_message}",
                "Check the clock, or name your proxy's certificate in SSL_CERT_FILE. Then",
            )
        if isinstance(cause, ssl.SSLError):
            return not_downloaded(f"TLS with {host} failed: {cause.reason}", _MIRROR)
        if isinstance(cause, socket.gaierror):
            return not_downloaded(f"the DNS look-up on the way to {host} failed", _ONLINE)
        if isinstance(cause, OSError) and cause.strerror:
            return not_downloaded(f"no connection to {host}: {cause.strerror}", _ONLINE)
        cause = cause.__cause__ or cause.__context__
    return not_downloaded(f"the transfer from {host} broke off: {error}", _ONLINE)
