"""Files in the layout of DAMASK's results."""

import h5py
import numpy as np


def write_damask(path, phases, outputs, steps=(0, 2, 10), attrs=None, setup=None):
    """A row of unit cells, each with the `phases` of its constituents.

    `outputs(number)` has the arrays of each phase at a step, with a row for each of its constituents in turn.
    They are stored backwards, as nothing but the mapping says where rows belong. `attrs` go by location.
    """
    labels = np.array(phases, "S")
    mapping = np.zeros(labels.shape, [("label", labels.dtype), ("entry", "i8")])
    mapping["label"], mapping["entry"] = labels, -1
    for label in set(labels.flat) - {b""}:
        mapping["entry"][labels == label] = np.arange((labels == label).sum())[::-1]
    with h5py.File(path, "w") as file:
        file.attrs.update(DADF5_version_major=1, DADF5_version_minor=0)
        file["cell_to/phase"] = mapping
        cells = [(b"SX", cell) for cell in range(len(labels))]
        file["cell_to/homogenization"] = np.array(cells, [("label", "S2"), ("entry", "i8")])
        extent = [len(labels), 1, 1]
        file.create_group("geometry").attrs.update(
            cells=extent, size=np.array(extent, float), origin=[0.0] * 3
        )
        for description, contents in (setup or {}).items():
            file.create_dataset(f"setup/{description[:4]}", data=np.array([contents], "S"))
            file[f"setup/{description[:4]}"].attrs["description"] = description
        for number, step in enumerate(steps):
            (increment := file.create_group(f"increment_{step}")).attrs["t/s"] = step / 2
            for phase, arrays in outputs(number).items():
                for name, rows in arrays.items():
                    location = f"phase/{phase}/{name if '/' in name else f'mechanical/{name}'}"
                    dataset = increment.create_dataset(location, data=np.array(rows)[::-1], fletcher32=True)
                    dataset.attrs.update({"unit": "1", **(attrs or {}).get(f"{phase}/{name}", {})})
    return path
