"""The lock around every call into the NetCDF library, which is not thread-safe."""

import threading

from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK


class _LibraryLock:
    """xarray's own lock, made re-entrant so that it can be held while xarray opens or closes a file."""

    def __init__(self) -> None:
        self._owner = threading.RLock()
        self._depth = 0

    def acquire(self, blocking: bool = True) -> bool:
        if not self._owner.acquire(blocking):
            return False
        acquired = False
        try:
            acquired = self._depth > 0 or NETCDF4_PYTHON_LOCK.acquire(blocking)
        finally:
            if acquired:
                self._depth += 1
            else:
                self._owner.release()
        return acquired

    def release(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            NETCDF4_PYTHON_LOCK.release()
        self._owner.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"  # each process has its own


# Also pass it as `lock=` to xarray, whose default lock would wait for this one.
NETCDF_LOCK = _LibraryLock()
