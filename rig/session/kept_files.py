"""The files that a session read, each kept once in the data folder under its hash."""

import hashlib
import io
import json
import os
import shutil
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session.disk import append, open_lines, sync_folder
from rig.task.files import TaskFiles

NAME = "files.jsonl"
STORE = "files"
_CHUNK_BYTES = 1 << 20


class KeptFiles(TaskFiles):
    """Gives each file as a run of the session read it. By default that is the latest run."""

    def __init__(self, session: Path, setup: Setup, run: int | None = None) -> None:
        super().__init__(setup.protocol.folder)
        self._list = session / NAME
        self._past_run = run is not None and self._list.exists()
        home = session.resolve()  # it may have been moved, with or without the store
        folders = home.parent.parent.parent, setup.rig.data, home, *home.parents
        self._stores = [each / STORE for each in folders]
        lines = self._list.read_bytes().split(b"\n")[:-1] if self._list.exists() else []
        try:
            entries = (e for e in map(json.loads, lines) if run is None or e.get("run", 1) <= run)
            self._kept: dict[str, str] = {each["name"]: each["file"] for each in entries}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{self._list} is damaged. Restore it from a backup.") from None

    def _locate(self, name: str) -> Path:
        if name not in self._kept:
            if self._past_run:  # it was missing then, even if it is there now
                raise UserError(f"The session has no copy of {name}.")
            return super()._locate(name)
        kept = self._kept[name]
        original = self.folder / name
        for store in self._stores:
            if (store / kept).is_file():
                return store / kept
        if _holds(original, kept):
            return original
        raise UserError(
            f"The session read {name}, and its copy {self._stores[0] / kept} is gone. Put back "
            f"that file, or the data folder's `{STORE}` folder."
        )

    def changed(self, ignoring: set[str]) -> list[str]:
        """The names of the user's files that now differ from the session's copies."""
        present = (name for name in self._kept if (self.folder / name).is_file())
        wanted = (name for name in present if name not in ignoring)
        return [name for name in wanted if not _holds(self.folder / name, self._kept[name])]

    def with_own_names(self, message: str) -> str:
        """A message in which the user's files stand in place of their copies."""
        for name, path in reversed(self.found.copy().items()):
            if path.parent in self._stores:
                message = message.replace(str(path), str(self.folder / name))
                message = message.replace(path.name, name)
        return message


class FileKeeper(KeptFiles):
    """Keeps each file that a run is the first to read. No thread waits for another's copy."""

    def __init__(self, session: Path, setup: Setup, run: int) -> None:
        super().__init__(session, setup)
        self._run = run
        self._entries = open_lines(self._list)
        self.unsynced = deque[Path]()
        for name in self._kept:  # so that `found` has them before any trial does
            with suppress(UserError):
                self.find(name)

    def _locate(self, name: str) -> Path:
        if name not in self._kept:
            self.keep(name)
        return super()._locate(name)

    def keep(self, name: str, content: bytes | None = None) -> None:
        """Keep a file as it is now, or with this content, for this run and later ones."""
        store = self._stores[0]
        suffix = Path(name).suffix
        originals = TaskFiles(self.folder)
        with originals.find(name).open("rb") if content is None else io.BytesIO(content) as source:
            kept = store / _hashed(source, suffix)
            if not _holds(kept, kept.name):  # a power cut may have left it short
                store.mkdir(exist_ok=True)
                draft = store / f".{os.getpid()}-{threading.get_ident()}"
                with draft.open("w+b") as copy:
                    source.seek(0)
                    shutil.copyfileobj(source, copy, _CHUNK_BYTES)
                    kept = store / _hashed(copy, suffix)  # it may have just been edited
                draft.replace(kept)
        if self._kept.get(name) != kept.name:
            entry = {"name": name, "file": kept.name, "run": self._run}
            append(self._entries, json.dumps(entry).encode() + b"\n")
            self._kept[name], self.found[name] = kept.name, kept
            self.unsynced.append(kept)

    def sync(self) -> None:
        """Wait until what has been kept is on the disk. Keep this off the deciding threads."""
        while self.unsynced:
            kept = self.unsynced.popleft()
            with suppress(PermissionError), kept.open("r+b") as copy:  # or another user made it
                os.fsync(copy.fileno())
            sync_folder(kept.parent)
            os.fsync(self._entries.fileno())

    def close(self) -> None:
        """Sync, if the disk allows."""
        with self._entries, suppress(OSError):
            self.sync()


def _hashed(file: io.BufferedIOBase, suffix: str) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest() + suffix.lower()


def _holds(path: Path, kept: str) -> bool:
    """Whether a file has the content for which a copy is named."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _hashed(file, path.suffix) == kept
