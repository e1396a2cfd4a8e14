"""The container of saved policies and results: a NumPy .npz with a checksum and no pickle."""

import errno
import hashlib
import io
import json
import os
import shutil
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from klucb._version import __version__

File = str | os.PathLike[str] | IO[bytes]
Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]

DIGEST_SIZE = 64  # SHA-256 in hexadecimal, as the zip file's comment


def write(file: File, kind: str, header: Header, arrays: Arrays) -> None:
    """Write a file of this kind. A path gets all of it or keeps what it had."""
    text = json.dumps({"format": kind, "library": __version__, **header})
    buffer = io.BytesIO()
    np.savez(buffer, **{"header": np.frombuffer(text.encode(), np.uint8), **arrays})  # type: ignore[arg-type]
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = bytes(DIGEST_SIZE)
    data = buffer.getbuffer()
    data[-DIGEST_SIZE:] = _digest(data)
    if not isinstance(file, str | os.PathLike):
        _write_all(file, bytes(data))
        return
    try:
        _write_path(Path(file), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None


def _write_all(stream: IO[bytes], data: bytes) -> None:
    """An unbuffered file may take only a part at a time."""
    rest: bytes | memoryview = data
    while rest:
        taken: int | None = stream.write(rest)
        if taken is None and not isinstance(stream, io.RawIOBase):
            return  # a file-like object that does not count
        if not taken:
            done = len(data) - len(rest)
            raise BlockingIOError(errno.EAGAIN, f"the file took {done} of {len(data)} bytes", done)
        rest = memoryview(rest)[taken:]


def _write_path(path: Path, data: memoryview) -> None:
    """Rename a finished draft over the path, unless the draft cannot take its place in full."""
    old, target = path.stat() if path.exists() else None, path.resolve()
    if old and not (stat.S_ISREG(old.st_mode) and target.exists()):  # a pipe or a device
        path.write_bytes(data)
        return
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            replaces = old is None or _take_owner(draft, old)
            if old:
                shutil.copystat(target, draft)
            _write_durably(stream, data)
        if replaces:
            draft.replace(target)
        else:  # the draft has shown that there is room, and outlives a crash
            with target.open("r+b") as stream:
                _write_durably(stream, data)
    finally:
        draft.unlink(missing_ok=True)


def _take_owner(draft: Path, old: os.stat_result) -> bool:
    """Give the draft the old file's owner and group, if this process may."""
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            shutil.chown(draft, old.st_uid, old.st_gid)
        except OSError:
            return False
    return True


def _write_durably(stream: IO[bytes], data: memoryview) -> None:
    stream.write(data)
    stream.truncate()
    stream.flush()
    os.fsync(stream.fileno())


@contextmanager
def reading(file: File, kind: str) -> Iterator[tuple[Header, Arrays]]:
    """Give a file's contents. Whatever goes wrong while using them becomes a ValueError."""
    data = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    if isinstance(data, str):
        raise TypeError(f"{file} must be opened in binary mode")
    if data[-DIGEST_SIZE:] != _digest(memoryview(data)):
        raise ValueError(f"{file} is damaged or is not a {kind} file: its checksum is wrong")
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != kind:
            raise ValueError(f"it holds a {header['format']}")
        yield header, arrays
    except Exception as error:  # zipfile, NumPy and json raise a dozen kinds between them
        cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {file} as a {kind}: {cause}") from error


def _digest(data: memoryview) -> bytes:
    return hashlib.sha256(data[:-DIGEST_SIZE]).hexdigest().encode()
