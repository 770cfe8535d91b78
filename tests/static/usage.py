"""A user's program, for type checkers alone. The lines marked as refused must give errors, and no others."""

from typing import assert_type

import torch
import xarray as xr

import neml2
from neml2 import R2, SR2, SSR4, Scalar, Tensor, Value, Vec
from neml2.types import dev, rotate, von_mises
from neml2.types.functions import norm_sq


def arithmetic(scalar: Scalar, stress: SR2, stiffness: SSR4, matrix: R2, vector: Vec, block: Tensor) -> None:
    assert_type(scalar * stress, SR2)
    assert_type(scalar + stress, SR2)
    assert_type(scalar - vector, Vec)
    assert_type(scalar / block, Tensor)
    assert_type(stress * scalar, SR2)
    assert_type(scalar * scalar, Scalar)
    assert_type(2 * scalar * 0.5 / torch.tensor(2), Scalar)
    assert_type(-stress + 2.0 * stress, SR2)
    assert_type(stiffness @ stress, SR2)
    assert_type(stiffness @ stiffness, SSR4)
    assert_type(matrix @ vector, Vec)
    assert_type(matrix @ matrix, R2)
    assert_type(stress @ vector, Vec)
    assert_type(stress @ matrix.T, R2)
    assert_type(stress + matrix, R2)
    assert_type(matrix - stress, R2)
    assert_type(stress - stress.T, SR2)
    assert_type(block @ block, Tensor)
    assert_type((scalar < scalar) & (scalar >= 0), Scalar)
    _ = vector @ stiffness  # refused
    _ = stress < scalar  # refused
    _ = scalar > stress  # refused
    _ = stress + vector  # refused


def functions(stress: SR2, vector: Vec, matrix: R2, block: Tensor) -> None:
    assert_type(von_mises(dev(stress).mean("grain")).sel(time=0.5), Scalar)
    assert_type(rotate(vector, matrix), Vec)
    assert_type(stress.groupby("phase").mean().component("xy"), Scalar)
    assert_type(stress.groupby("phase").quantile(0.5, skipna=True), SR2)
    stress.groupby("phase").min(weights=1)  # refused
    assert_type(norm_sq(block.base), Tensor)
    von_mises(vector)  # refused


def by_name(scalar: Scalar, stress: SR2, vector: Vec) -> None:
    assert_type(neml2.dot(scalar, stress), SR2)
    assert_type(neml2.dot(stress, scalar, dim="slip"), SR2)
    assert_type(neml2.align(scalar, stress, vector, join="inner"), tuple[Scalar, SR2, Vec])
    assert_type(neml2.concat([stress, stress], "time"), SR2)


def derivatives(strain: SR2, temperature: Scalar) -> None:
    def flow(strain: SR2, temperature: Scalar) -> SR2:
        return temperature * strain

    def update(state: dict[str, SR2]) -> dict[str, SR2]:
        return state

    assert_type(neml2.jacobian(dev, strain).as_typed(SSR4), SSR4)
    assert_type(neml2.jacobian(von_mises, strain, check=False), Tensor)
    assert_type(neml2.jacobian(lambda x: 2 * x, strain), Tensor)
    assert_type(neml2.jacobian(flow, (strain, temperature)), tuple[Tensor, ...])
    assert_type(neml2.jacobian(update, {"strain": strain}), dict[str, dict[str, Tensor]])


def files(array: xr.DataArray, dataset: xr.Dataset) -> None:
    assert_type(neml2.load("run.nc")["stress"], Value)
    assert_type(von_mises(SR2(neml2.load("run.nc")["stress"])), Scalar)
    assert_type(neml2.from_xarray(array), Value)
    assert_type(neml2.from_xarray(dataset), dict[str, Value])


def calibration(model: torch.nn.Module, strain: SR2, block: Tensor) -> None:
    fit = neml2.Parameters(E=Scalar(200), nu=0.3)
    assert_type(neml2.lift(model)({"strain": strain, **fit}), neml2.Fields)
    assert_type(neml2.lift(model).run({"strain": strain}), neml2.Fields)
    assert_type(neml2.from_neml2({"strain": strain}, dims="point"), neml2.Fields)
    assert_type(block.inv(), Tensor)
