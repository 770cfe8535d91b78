"""Typed code over Dask chunks, for data that is larger than memory."""

from ._map import map_batches

__all__ = ["map_batches"]
