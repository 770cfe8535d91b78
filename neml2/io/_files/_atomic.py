"""Atomic writes: a temporary file is renamed once it is complete, so a path never holds half a file."""

import contextlib
import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from io import FileIO
from pathlib import Path


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"the first argument must be a file's path, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def check_destination(path: Path) -> None:
    """Raise before any work is done if `path` cannot be written."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.exists() and not path.is_file():
        kind = IsADirectoryError if path.is_dir() else OSError
        raise kind(f"cannot write {path}: it exists and is not an ordinary file. Choose another name.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"cannot write {path}: it or its folder is read-only.")


def _check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(
            f"{path} exists, and a Zarr store is never written over anything, since that cannot be done "
            "safely. Remove it first, or choose another name."
        )


def write_failure(path: Path, error: BaseException) -> OSError:
    """The error to raise when the disk refuses a write."""
    code = getattr(error, "errno", None) or errno.EIO
    cause = getattr(error, "strerror", None) or error
    free = f"{shutil.disk_usage(path.parent).free / 1e6:,.0f} MB free"
    return OSError(code, f"cannot write {path}: {cause} (its disk has {free}). Nothing was changed.")


def open_exclusively(path: Path) -> FileIO:
    """Open a file and take the lock that a Recorder holds. Raises if another Recorder has it."""
    file = FileIO(path, "r+")
    if sys.platform != "win32":
        import fcntl

        try:
            # Lock only CDF-5 files: readers of NetCDF-4 hold locks too, and must not block us.
            if file.read(4) == b"CDF\x05":
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise BlockingIOError(f"another Recorder has {path} open. Close that one first.") from None
        except OSError:
            pass  # a file system without locks
        file.seek(0)
    return file


def flush_to_disk(path: Path) -> None:
    """Wait until a file is on the disk, which must happen before it replaces an old one."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path, store: bool = False, is_held: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds and is removed otherwise.

    `store` is for a Zarr store, which never replaces anything. `is_held` says that the caller has the lock.
    """
    if store:
        _check_absent(path)
    check_destination(path)
    target = Path(os.path.realpath(path))  # replace a link's target, not the link
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        if store:
            _check_absent(path)
        elif target.exists():
            if not is_held:  # raise if a Recorder has it open, since that would lose its steps
                open_exclusively(path).close()
            flush_to_disk(temporary)
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except UnicodeEncodeError as error:
        raise ValueError(f"cannot write {path}: {error.object[:80]!r} is not Unicode. Change it.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise write_failure(path, error) from error
        raise
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        else:
            temporary.unlink(missing_ok=True)
