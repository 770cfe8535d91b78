"""Small files of each format, written without the package."""

import math
import warnings

import netCDF4
import numpy as np
import torch

SYMMETRIC = ("xx", "yy", "zz", "yz", "xz", "xy")
MANDEL = np.array([1, 1, 1, math.sqrt(2), math.sqrt(2), math.sqrt(2)])


def write_exodus(
    path,
    *,
    times=(0.0, 0.5),
    blocks=((1, 2),),
    nodes=4,
    element=None,
    nodal=None,
    whole=None,
    element_ids=None,
    node_ids=None,
    plane=False,
    old_layout=False,
    dtype="f8",
    format="NETCDF3_64BIT_OFFSET",
):
    """`blocks` holds (id, size) pairs. An element result is one array, or None, for each block."""
    element, nodal, whole = element or {}, nodal or {}, whole or {}
    with netCDF4.Dataset(path, "w", format=format) as file:

        def put(name, kind, dims, values):
            file.createVariable(name, kind, dims)[:] = values

        file.setncatts({"api_version": 8.11, "floating_point_word_size": int(dtype[1]), "title": "test"})
        axes = "xy" if plane else "xyz"
        sizes = {"time_step": None, "len_name": 33, "num_dim": len(axes), "num_nodes": nodes}
        sizes |= {"num_elem": sum(size for _, size in blocks), "num_el_blk": len(blocks)}
        sizes |= {f"num_el_in_blk{number}": size for number, (_, size) in enumerate(blocks, 1) if size}
        for name, size in sizes.items():
            file.createDimension(name, size)
        put("time_whole", dtype, "time_step", times)
        put("eb_prop1", "i4", "num_el_blk", [block_id for block_id, _ in blocks])
        positions = node_positions(nodes)[:, : len(axes)].T
        if old_layout:
            put("coord", dtype, ("num_dim", "num_nodes"), positions)
        else:
            for axis, values in zip(axes, positions, strict=True):
                put(f"coord{axis}", dtype, "num_nodes", values)
        if element_ids is not None:
            put("elem_num_map", "i4", "num_elem", element_ids)
        if node_ids is not None:
            put("node_num_map", "i4", "num_nodes", node_ids)

        for kind, results in (("elem", element), ("nod", nodal), ("glo", whole)):
            if results:
                put_exodus_names(file, kind, results)
        for number, by_block in enumerate(element.values(), 1):
            for block, values in enumerate(by_block, 1):
                if values is not None:
                    dims = ("time_step", f"num_el_in_blk{block}")
                    put(f"vals_elem_var{number}eb{block}", dtype, dims, values)
        if nodal and old_layout:
            dims = ("time_step", "num_nod_var", "num_nodes")
            put("vals_nod_var", dtype, dims, np.stack(list(nodal.values()), axis=1))
        else:
            for number, values in enumerate(nodal.values(), 1):
                put(f"vals_nod_var{number}", dtype, ("time_step", "num_nodes"), values)
        if whole:
            put("vals_glo_var", dtype, ("time_step", "num_glo_var"), np.stack(list(whole.values()), axis=1))
    return path


def put_exodus_names(file, kind, names):
    """Names with stray bytes after the NUL, as real writers leave them."""
    file.createDimension(f"num_{kind}_var", len(names))
    rows = np.array([(name.encode() + b"\0\xff\xfe").ljust(33, b"\0")[:33] for name in names])
    file.createVariable(f"name_{kind}_var", "S1", (f"num_{kind}_var", "len_name"))[:] = rows[:, None].view(
        "S1"
    )


def node_positions(nodes):
    return np.arange(3.0 * nodes).reshape(nodes, 3)


def write_result(path, tensors, *, torchscript=False):
    """A result.pt from dotted keys: a flat dictionary, or nested TorchScript modules as NEML2 2 wrote."""
    tensors = {key: torch.as_tensor(value) for key, value in tensors.items()}
    if not torchscript:
        torch.save(tensors, path)
        return path
    root = torch.nn.Module()
    for key, tensor in tensors.items():
        *parents, name = key.split(".")
        module = root
        for parent in parents:
            if not hasattr(module, parent):
                module.add_module(parent, torch.nn.Module())
            module = getattr(module, parent)
        module.register_buffer(name, tensor)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated
        torch.jit.script(root).save(str(path))
    return path


def full(physical):
    """Six physical components as a 3 × 3 matrix."""
    return np.asarray(physical)[..., [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]


def mises(matrix):
    deviator = matrix - np.trace(matrix, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) / 3
    return np.sqrt(1.5 * (deviator**2).sum((-2, -1)))
