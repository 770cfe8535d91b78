"""`engine="neml2"` for xarray. xarray imports every backend, so this module stands apart from the package."""

from collections.abc import Iterable
from typing import Any

import xarray as xr


class Backend(xr.backends.BackendEntrypoint):
    description = "Open what neml2.read opens, such as Exodus II, VTK and DAMASK results"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "mask_and_scale", "decode_times")

    def open_dataset(
        self, filename_or_obj: Any, *, drop_variables: str | Iterable[str] | None = None, **options: Any
    ) -> xr.Dataset:
        import neml2_named

        opened = neml2_named.open_dataset(filename_or_obj, **options)
        dataset: xr.Dataset = opened.drop_vars(drop_variables or [], errors="ignore")
        dataset.set_close(opened.close)
        return dataset
