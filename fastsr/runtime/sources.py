"""From what a user calls a model (a name, file, folder or Hugging Face id) to the model.

Only conversion needs torch and only downloads need their libraries, so those load on demand.
"""

import hashlib
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fastsr.runtime.catalogue import CATALOGUE, Download, bundled_path
from fastsr.runtime.model_file import FORMAT_VERSION, WEIGHTS_NAME, SavedModel, is_model_file

Source = str | os.PathLike[str]

LARGEST_FILE = 1 << 30
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_CHECKPOINT_SUFFIXES = (".safetensors", ".pth", ".pt")


def open_model(source: Source) -> SavedModel:
    """A catalogue name comes before a file or folder of that name; write ``./name`` for those."""
    path = locate(source)
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(
            f"{path} is too large to be a model: the limit is {LARGEST_FILE >> 30} GiB"
        )
    return SavedModel.read(path) if is_model_file(path) else _open_checkpoint(path)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("FASTSR_CACHE") or user_cache_path("fastsr")).expanduser()


def download_path(download: Download) -> Path:
    return cache_folder() / download.url.rpartition("/")[2]


def locate(source: Source) -> Path:
    """The file that holds the model, downloaded first if need be."""
    if isinstance(source, str) and source in CATALOGUE:
        download = CATALOGUE[source].download
        return _fetch(download) if download else bundled_path(source)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (which raises for ~name.pth)
    if path.is_file():
        return path
    if source and path.is_dir():  # Path("") is the current folder
        if not (path / WEIGHTS_NAME).is_file():
            raise FileNotFoundError(f"the folder {path} holds no {WEIGHTS_NAME}")
        return path / WEIGHTS_NAME
    # A mistyped path should not go out to the network.
    looks_local = path.suffix.lower() in _CHECKPOINT_SUFFIXES or path.parent.exists()
    if isinstance(source, str) and _HUB_ID.fullmatch(source) and not looks_local:
        return _fetch_from_hub(source)
    raise FileNotFoundError(
        f"no model {os.fspath(source)!r}: give a file, a folder, a Hugging Face id (owner/name) "
        f"or one of {', '.join(CATALOGUE)}"
    )


def _fetch(download: Download) -> Path:
    path = download_path(download)
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == download.sha256:
        return path
    import pooch

    try:
        pooch.retrieve(download.url, download.sha256, path.name, path.parent)
    except (OSError, ValueError) as error:
        cause = "its hash is wrong" if type(error) is ValueError else type(error).__name__
        raise OSError(
            f"could not download {download.url} ({cause}). Get that file another way "
            f"(sha256 {download.sha256}) and save it as {path}"
        ) from error
    return path


def _fetch_from_hub(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, WEIGHTS_NAME, library_name="fastsr"))
    except Exception as error:  # its HTTP client's errors share no base with its own
        raise OSError(
            f"{repository} is not a file or folder, and Hugging Face gave no {WEIGHTS_NAME} "
            f"for that id ({type(error).__name__})"
        ) from error


def _open_checkpoint(path: Path) -> SavedModel:
    """Convert someone else's checkpoint, once for each content."""
    content = path.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    cached = cache_folder() / "converted" / f"{digest}-v{FORMAT_VERSION}.safetensors"
    try:
        model = SavedModel.read(cached)
    except OSError, ValueError:
        model = _convert(path, content)
        with suppress(OSError):  # a read-only cache only costs time
            model.save(cached)
    for entry in CATALOGUE.values():
        if entry.download and entry.download.sha256 == digest:
            return replace(model, origin=entry.download.origin, licence=entry.licence)
    name = os.fsencode(path.name).decode(errors="replace")  # cards and ONNX files are UTF-8
    return replace(model, origin=f"{name}, sha256 {digest}")


def _convert(path: Path, content: bytes) -> SavedModel:
    from fastsr.runtime.conversion import convert

    try:
        return convert(content)
    except ImportError as error:
        command = ["fastsr", "export", path.name, "-o", f"{path.stem}-fastsr.safetensors"]
        raise ImportError(
            f"fastsr did not write {path}, and converting it needs torch ({error}). On a machine "
            f"that has torch, run `{shlex.join(command)}` and use that file here"
        ) from error
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
