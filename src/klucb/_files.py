"""The container of saved policies and results: a NumPy .npz with a checksum and no pickle."""

import hashlib
import io
import json
import os
import shutil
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
        file.write(bytes(data))
        return

    target = Path(file).resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(file: File, kind: str) -> Iterator[tuple[Header, Arrays]]:
    """Give a file's contents. Whatever goes wrong while using them becomes a ValueError."""
    data = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    if data[-DIGEST_SIZE:] != _digest(memoryview(data)):
        raise ValueError(f"{file} is damaged or is not a {kind} file: its checksum is wrong")
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != kind:
            raise ValueError(f"it holds a {header['format']}")
        yield header, arrays
    except (ValueError, LookupError, TypeError, OverflowError, zipfile.BadZipFile) as error:
        cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {file} as a {kind}: {cause}") from error


def _digest(data: memoryview) -> bytes:
    return hashlib.sha256(data[:-DIGEST_SIZE]).hexdigest().encode()
