"""Find one version of a model's files, without the network if they are on this machine."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

# Stores hold digests of the files with these suffixes, so the list cannot change.
_DIGESTED = {".safetensors", ".bin", ".json", ".txt", ".model"}
_DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Checkpoint:
    """A model at one revision.

    Attributes:
        name: The model's name on the Hub, or its folder as it was given.
        revision: A commit on the Hub, or the digest of a folder.
        own_folder: The folder, for a model that is not from the Hub.
    """

    name: str
    revision: str
    own_folder: Path | None = None

    @property
    def folder(self) -> Path:
        """Where the files are, or those that have been downloaded so far."""
        return self.own_folder or _snapshot(self.name, self.revision)

    def file(self, name: str, *, unless: tuple[str, ...] = ()) -> Path | None:
        """Return a file if the model has it. Ask the Hub only if no pattern in `unless` is here."""
        path = self.folder / name
        if not self.own_folder and not any(any(self.folder.glob(other)) for other in unless):
            return _hub_file(self.name, name, self.revision)
        return path if path.is_file() else None

    def options(self, name: str) -> dict[str, Any]:
        """Return what a JSON file holds, or nothing if the model lacks the file."""
        path = self.file(name)
        return dict(json.loads(path.read_bytes())) if path else {}

    def check_unchanged(self) -> None:
        """Raise if a folder's files are no longer those that `revision` stands for."""
        if self.own_folder and _folder_digest(self.own_folder) != self.revision:
            raise _changed(self.name)


def find_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Return the checkpoint in a folder or on the Hub. A branch means its cached commit, if any."""
    if folder := local_folder(name):
        digest = _folder_digest(folder)
        if is_digest(revision) and revision != digest:
            raise _changed(name)
        return Checkpoint(name, digest, folder)
    if is_digest(revision):
        raise OSError(
            f"Cannot load the encoder: there is no folder {name!r}. If it has moved, pass "
            "encoder=TransformerEncoder(its new place)."
        )
    return Checkpoint(name, _snapshot(name, revision).name)


def local_folder(name: str) -> Path | None:
    """Return the folder of this name, if there is one. Otherwise the name is one on the Hub."""
    folder = Path(name).expanduser()
    return folder.absolute() if folder.is_dir() else None


def cached_commit(name: str) -> str | None:
    """Return the commit that a Hub model's main branch had when it was downloaded."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent.name if isinstance(config, str) else None


def is_digest(revision: str | None) -> bool:
    """Whether a revision stands for a folder's files. A commit on the Hub is shorter."""
    return bool(_DIGEST.fullmatch(revision or ""))


def _snapshot(name: str, revision: str | None) -> Path:
    config = _hub_file(name, "config.json", revision)
    if config is None:
        raise OSError(f"Cannot load the encoder {name!r}: it has no config.json for transformers.")
    return config.parent


def _hub_file(model: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        # The cache also remembers which files a commit lacks.
        found = try_to_load_from_cache(model, name, revision=revision)
        if found is None:
            found = hf_hub_download(model, name, revision=revision)
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:
        at = f" at revision {revision}" if revision else ""
        raise OSError(
            f"Cannot load the encoder {model!r}{at}. Give a model's name on the Hugging Face Hub "
            f"or, without a network, its folder. ({first_line(error)})"
        ) from error
    return Path(found) if isinstance(found, str) else None


def first_line(error: Exception) -> str:
    """Return the gist of another library's error."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _changed(name: str) -> ValueError:
    return ValueError(
        f"The files of the encoder {name!r} have changed since it was chosen, so its vectors "
        "would not match those made before. Put the old files back, or start a new store."
    )


def _folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _DIGESTED:
            status = path.stat()
            version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            digest.update(_file_digest(path, version))
    return digest.hexdigest()


@lru_cache(maxsize=256)
def _file_digest(path: Path, _version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
