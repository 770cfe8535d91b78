"""Verbs whose result has a static shape trace, run without data, and map."""

import pytest
import torch
from torch._dynamo.testing import CompileCounter

import neml2
from neml2.types import MRP, SR2, Scalar

# Each takes x(point, time | slip), a rising Scalar t(point, time), and rotations r(point, time).
FAMILIES = {
    "select": lambda x, t, r: [
        x.isel(time=-1, slip=slice(0, 2)),
        x.isel(time=[2, 0], point=slice(None, None, -1)),
        x.isel(time=t.argmax("time")),
        x.isel(point=t.isel(time=0).argmin(skipna=True)),
        x.component("xy"),
        x.isel(time=slice(1, 2)).squeeze("time"),
        x.shift(time=1, point=-1, fill_value=0.5),
        x.where(t > 2).fillna(t),
        x.notnull(),
    ],
    "reshape": lambda x, t, r: [
        x.rename(time="step").transpose("step", ...),
        x.expand_dims("run", case=2, rate=[0.1, 1.0]),
        t.broadcast_like(x).assign_attrs(units="s").assign_coords(time=[0, 1, 2, 3, 4]).drop_vars("time"),
        x.rearrange("(row: point time)").rearrange("row -> a b", b=5),
        neml2.concat([x, x], "point"),
        neml2.concat([x, x.isel(slip=0)], "run"),
        neml2.dot(t, x, dim="time"),
        neml2.apply(lambda a, b: (a * b).cumsum(-1), x, t, core_dims="time"),
        x.detach(),
    ],
    "reduce": lambda x, t, r: [
        x.sum("slip"),
        x.sum(["time", "slip"], skipna=True, min_count=1),
        x.mean("point", weights=t),
        x.std("point", ddof=1),
        x.var(skipna=True),
        x.max("point", skipna=True) - x.min("point"),
        x.median("point"),
        x.quantile([0.2, 0.9], "time"),
        x.count("point"),
        (t > 2).any("time") & (t > 1).all("time"),
        r.mean("time", weights=t),
    ],
    "calculus": lambda x, t, r: [
        x.cumsum("time").diff("time"),
        x.differentiate("time", 2, over=t),
        x.integrate("time", over=t),
        x.cumulative_integrate("time", over=t),
        x.interp(time=[2.0, 2.5], over=t),
        x.interp(time=9.0, over=t, fill_value="extrapolate"),
        r.interp(time=t.mean("time"), over=t),
    ],
}


def operands(points, device="cpu"):
    options = {"dtype": torch.float64, "device": device}
    x = SR2(torch.randn(points, 5, 3, 6, **options), 1, dims=("point", "time", "slip"))
    t = Scalar((1 + torch.rand(points, 5, **options) / 2).cumsum(1), dims=("point", "time"))
    return x, t, MRP(torch.randn(points, 5, 3, **options), dims=("point", "time"))


def assert_alike(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert (type(result), result.dims, result.roles) == (type(wanted), wanted.dims, wanted.roles)
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if not result.data.is_meta:
            torch.testing.assert_close(result.data, wanted.data)


@pytest.mark.parametrize("family", FAMILIES)
def test_one_graph_serves_every_batch_size(family):
    torch.compiler.reset()
    counter = CompileCounter()
    compiled = torch.compile(FAMILIES[family], backend=counter, fullgraph=True, dynamic=True)
    for points in (7, 11):
        values = operands(points)
        assert_alike(compiled(*values), FAMILIES[family](*values))
    assert counter.frame_count == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_export_leaves_the_batch_size_free(family):
    class Module(torch.nn.Module):
        def forward(self, x, t, r):
            return FAMILIES[family](x, t, r)

    free = [{0: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(Module(), operands(7), dynamic_shapes=(free, free, free))
    values = operands(11)
    assert_alike(program.module()(*values), FAMILIES[family](*values))


@pytest.mark.parametrize("family", FAMILIES)
def test_meta_tensors_give_the_shapes(family):
    assert_alike(FAMILIES[family](*operands(7, "meta")), FAMILIES[family](*operands(7)))


def test_verbs_that_read_labels_run_on_meta_tensors_too():
    def verbs(x):
        x = x.assign_coords(time=[0.0, 0.5, 0.75, 2.0, 4.0])
        results = [x.sel(time=[0.5, 4.0]), x.integrate("time"), x.differentiate("time"), x.interp(time=[0.1])]
        return [*results, x.component("xx").idxmax("time"), x.groupby_bins("time", [0, 1, 1.5, 5]).mean()]

    assert_alike(verbs(operands(7, "meta")[0]), verbs(operands(7)[0]))


@pytest.mark.parametrize("family", FAMILIES)
def test_vmap_over_an_outer_axis(family):
    def on_tensors(x, t, r):
        dims = ("point", "time")
        results = FAMILIES[family](SR2(x, 1, dims=(*dims, "slip")), Scalar(t, dims=dims), MRP(r, dims=dims))
        return [result.data for result in results]

    rows = [[value.data for value in operands(4)] for _ in range(2)]
    mapped = torch.vmap(on_tensors)(*map(torch.stack, zip(*rows, strict=True)))
    torch.testing.assert_close([result[1] for result in mapped], on_tensors(*rows[1]))


def test_compiled_interp_gives_nan_out_of_range():
    x, t, _ = operands(7)
    compiled = torch.compile(lambda x, t: x.interp(time=99.0, over=t), backend="eager", fullgraph=True)
    assert compiled(x, t).data.isnan().all()
