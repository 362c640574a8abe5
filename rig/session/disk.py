"""Writes that neither a kill nor a power cut can leave half done."""

import os
from contextlib import suppress
from io import FileIO
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Write a file beside `path`, which takes its place only once it is whole and on the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with FileIO(draft, "w") as file:
            append(file, content)
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Wait until a folder's names are on the disk. Windows and some shares have no such call."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def append(file: FileIO, data: bytes | bytearray) -> None:
    """Hand all of `data` to the operating system, or raise OSError."""
    written = file.write(data)
    while written < len(data):
        written += file.write(data[written:])


def open_lines(path: Path) -> FileIO:
    """Open a file of lines for appending, less any last line that was never finished."""
    file = FileIO(path, "a+")
    file.seek(0)
    file.truncate(file.readall().rfind(b"\n") + 1)
    return file
