"""Writing beside a path and then renaming, so that the path never holds half a file."""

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
    """Raise now what would otherwise be raised after all the work, or not at all."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.exists() and not path.is_file():
        kind = IsADirectoryError if path.is_dir() else OSError
        raise kind(f"cannot write {path}: it exists and is not an ordinary file. Choose another name.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"cannot write {path}: it or its folder is read-only.")


def check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(
            f"{path} exists, and a Zarr store is never written over anything, since that cannot be done "
            "safely. Remove it first, or choose another name."
        )


def write_failure(path: Path, error: BaseException) -> OSError:
    """The error for a write that the disk refused."""
    code = getattr(error, "errno", None) or errno.EIO
    cause = getattr(error, "strerror", None) or error
    free = shutil.disk_usage(path.parent).free / 1e6
    return OSError(
        code, f"cannot write {path}: {cause} (its disk has {free:,.0f} MB free). Nothing was changed."
    )


def open_exclusively(path: Path) -> FileIO:
    """A file that no Recorder has open, with the lock by which a recording says that one has."""
    file = FileIO(path, "r+")
    if sys.platform != "win32":
        import fcntl

        try:
            # Only on CDF-5: a reader of a NetCDF-4 file holds a lock too, and is no obstacle.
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
    """New contents must reach the disk before the old ones are given up."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path, store: bool = False, is_held: bool = False) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block ends well, and is removed if it does not."""
    if store:
        check_absent(path)
    check_destination(path)
    target = Path(os.path.realpath(path))  # a link stays a link
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        if store:
            check_absent(path)
        elif target.exists():
            if not is_held:  # by the caller: any other Recorder would lose its steps
                open_exclusively(path).close()
            flush_to_disk(temporary)
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except UnicodeEncodeError as error:
        raise ValueError(f"cannot write {path}: {error.object[:80]!r} is not Unicode. Respell it.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise write_failure(path, error) from error
        raise
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        else:
            temporary.unlink(missing_ok=True)
