"""Functions of plain tensors. Each planted mistake is on the line that says `wrong`, and raises nothing."""

import math

import torch
from torch.nn import functional

from neml2.types import R2, SR2, SSR4, Scalar, Vec

MISTAKES, RIGHT = [], []

_random = torch.Generator().manual_seed(0)


def numbers(*shape):
    return torch.rand(shape, generator=_random, dtype=torch.float64) + 0.5


def example(cls, **sizes):
    return cls(numbers(*sizes.values(), *cls.BASE_SHAPE), dims=tuple(sizes))


def mistake(message, *values, **options):
    return lambda function: MISTAKES.append((function, values, options, message)) or function


def right(*values, expect):
    return lambda function: RIGHT.append((function, values, expect)) or function


IDENTITY = torch.tensor([1.0, 1, 1, 0, 0, 0], dtype=torch.float64)
SCHMID = numbers(12, 6) - 1
STIFFNESS = 100 * torch.outer(IDENTITY, IDENTITY) + 150 * torch.eye(6)

TIME = Scalar(torch.linspace(0, 1, 6, dtype=torch.float64), dims="time")
HISTORY, FIELD = example(SR2, time=6, grain=6), example(Scalar, time=6, grain=6)
STRESS, WEIGHT, MODULI = example(SR2, grain=6), example(Scalar, grain=6), example(SSR4, grain=6)
ROTATION, NORMAL = example(R2, grain=3), example(Vec, grain=3)
STRESS_12, WEIGHT_12 = example(SR2, grain=12), example(Scalar, grain=12)
RATE = example(Scalar, grain=12, slip=12).retag(slip="sub")
TENSORS = example(SR2, grain=4, slip=12).retag(slip="sub")
POSITION, MASS = example(Vec, node=3), example(Scalar, node=3)
CORNERS = Scalar(torch.tensor([[0, 1], [1, 2], [2, 0]]), dims=("element", "corner")).retag(corner="sub")


@mistake("mul([time grain sr2], [grain]) pairs sr2 with grain", HISTORY, WEIGHT)
def weights_on_components(stress, weight):
    fraction = weight / weight.sum()
    weighted = stress * fraction  # wrong
    return weighted.sum(1)


@mistake("div([time grain], [time]) pairs grain with time", FIELD)
def forgotten_keepdim(field):
    return field / field.sum(1)  # wrong


@mistake("sub([grain 1], [grain]) gives grain twice, as [grain grain]", STRESS, WEIGHT)
def column_minus_row(stress, measured):
    predicted = stress.norm(dim=-1, keepdim=True)
    misfit = predicted - measured  # wrong
    return misfit.square().mean()


@mistake("sub([~time 1], [time]) gives time twice, as [~time time]", TIME, TIME)
def sliced_column_minus_row(predicted, measured):
    return (predicted[1:, None] - measured).square().mean()  # wrong


@mistake("add([~time ~grain], [~grain ~time]) pairs ~grain with ~time", FIELD)
def corner_of_the_transpose(field):
    return field[:3, :3] + field.T[:3, :3]  # wrong


@mistake("mul([time*grain], [grain*time]) pairs time*grain with grain*time", FIELD, TIME)
def copies_joined_for_interleaved(field, time):
    return field.flatten() * torch.cat([time] * field.shape[1])  # wrong


@mistake("sub([~selected 1], [~selected]) gives ~selected twice, as [~selected ~selected]", WEIGHT)
def column_minus_row_by_indices(weight):
    return weight[(weight > 1).nonzero()] - weight[torch.where(weight > 1)]  # wrong


@mistake("mse_loss([grain 1], [grain]) gives grain twice, as [grain grain]", STRESS, WEIGHT)
def loss_of_a_column(stress, measured):
    return functional.mse_loss(stress[:, :1], measured)  # wrong


@mistake("reshape([time grain sr2]) to [grain time sr2] mixes time with grain", HISTORY)
def reshape_for_transpose(stress):
    steps, grains, _ = stress.shape
    return stress.reshape(grains, steps, 6)  # wrong


@mistake("view([time*grain sr2]) to [grain time sr2] mixes time with grain", HISTORY)
def unflattened_in_another_order(stress):
    flat = 2 * stress.flatten(0, 1)
    return flat.view(stress.shape[1], -1, 6)  # wrong


@mistake("reshape([grain sr2]) to [6 grain] mixes grain with sr2", STRESS)
def components_first(stress):
    return stress.reshape(6, -1)[0]  # wrong


@mistake("mul([time*grain], [grain*time]) pairs time*grain with grain*time", FIELD, WEIGHT)
def interleaved_for_tiled(field, weight):
    weights = weight.repeat_interleave(len(field))
    return field.flatten() * weights  # wrong


@mistake("the result is [grain sr2], but [time sr2] was expected", HISTORY, expect="time sr2")
def mean_over_the_wrong_axis(stress):
    mean = stress.mean(0)  # wrong
    return mean - mean[:, :3].mean(-1, keepdim=True) * IDENTITY


@mistake("einsum([time grain sr2], [grain]) pairs time with grain", HISTORY, WEIGHT)
def swapped_subscripts(stress, weight):
    return torch.einsum("gti,g->ti", stress, weight)  # wrong


@mistake("matmul([grain sr2], [grain]) pairs sr2 with grain", STRESS, WEIGHT)
def product_from_the_wrong_side(stress, weight):
    return stress @ weight  # wrong


@mistake("matmul([grain r2_i r2_j], [grain vec]) pairs r2_i with grain", ROTATION, NORMAL)
def vectors_taken_for_a_matrix(rotation, normal):
    return rotation @ normal  # wrong


@mistake("add([time grain], [grain time]) pairs grain with time", FIELD, FIELD.transpose("grain", "time"))
def stored_the_other_way(a, b):
    return a + b  # wrong


@mistake("div([grain 12], [grain]) pairs 12 with grain", STRESS_12, WEIGHT_12)
def strength_per_grain_on_slip_systems(stress, strength):
    resolved = stress @ SCHMID.T
    return resolved / strength  # wrong


@mistake("sub([grain sr2], [grain]) pairs sr2 with grain", STRESS)
def pressure_times_identity(stress):
    pressure = stress[:, :3].mean(-1)
    return stress - pressure * IDENTITY  # wrong


@mistake("getitem([time grain sr2], [grain]) pairs time with grain", HISTORY, WEIGHT)
def mask_on_the_wrong_axis(stress, weight):
    return stress[weight > 1]  # wrong


@mistake("getitem([time grain]) pairs time with grain", FIELD)
def loop_over_the_wrong_length(field):
    total = 0
    for step in range(len(field)):
        total = total + field[:, step]  # wrong
    return total


@mistake("setitem([time grain], [grain]) pairs time with grain", FIELD, WEIGHT)
def written_into_a_column(field, initial):
    field[:, 0] = initial  # wrong
    return field


@mistake("div([~time grain], [~time]) pairs grain with ~time", example(Scalar, time=6, grain=5), TIME)
def rate_by_differences(field, time):
    return (field[1:] - field[:-1]) / time.diff()  # wrong


@mistake("trapezoid([time grain], [time]) pairs time with grain", FIELD, TIME)
def integral_along_the_default_axis(power, time):
    return torch.trapezoid(power, time)  # wrong


@mistake("stack([time], [grain]) pairs time with grain", FIELD)
def stack_of_unlike_means(field):
    return torch.stack([field.mean(1), field.amax(0)])  # wrong


@mistake("this line pairs time with grain", HISTORY, WEIGHT)
def mapped_over_the_wrong_axis(stress, weight):
    return torch.vmap(torch.mul)(stress, weight)  # wrong


@mistake("sub([grain r2_i r2_j], [3 grain]) pairs r2_j with grain", ROTATION)
def trace_times_eye(strain):
    return strain - torch.einsum("gii->g", strain) * torch.eye(3) / 3  # wrong


@mistake(
    "the result is [time ~grain], but [time grain] was expected",
    example(SR2, time=6, grain=3),
    expect="time grain",
)
def slice_without_an_ellipsis(stress):
    normal = stress[:, :3]  # wrong
    return normal.sum(-1)


@mistake("solve([grain ssr4_i ssr4_j], [sr2 grain]) gives grain twice, as [grain 6 grain]", MODULI, STRESS)
def every_grain_solved_for_every_stress(stiffness, stress):
    return torch.linalg.solve(stiffness, stress.T)  # wrong


@mistake("sub([~selected 1], [~selected]) gives ~selected twice, as [~selected ~selected]", STRESS)
def column_minus_row_of_a_selection(stress):
    chosen = stress[stress[:, 0] > 0.7]
    return chosen[:, :1] - chosen[:, 1]  # wrong


@mistake("reshape([grain slip sr2]) to [grain 6 2*sr2] mixes slip with sr2", TENSORS)
def fixed_axes_swapped_by_reshape(schmid):
    return schmid.reshape(-1, 6, 12)  # wrong


@right(example(SR2, time=6, point=6), example(Scalar, point=6), expect=("time point sr2", "point"))
def return_mapping(strain, strength):
    plastic, hardened, stresses = torch.zeros_like(strain[0]), torch.zeros_like(strength), []
    for total in strain:
        trial = (total - plastic) @ STIFFNESS
        deviator = trial - trial[:, :3].mean(-1, keepdim=True) * IDENTITY
        mises = math.sqrt(1.5) * deviator.norm(dim=-1)
        yields = mises > 60 * strength + 20 * hardened.sqrt()
        step = torch.full_like(mises[yields], 1e-6)
        for _ in range(3):
            root = (hardened[yields] + step).sqrt()
            residual = mises[yields] - 225 * step - 60 * strength[yields] - 20 * root
            step = step + residual / (225 + 10 / root)
        plastic[yields] += 1.5 * (step / mises[yields])[:, None] * deviator[yields]
        hardened[yields] += step
        stresses.append((total - plastic) @ STIFFNESS)
    return torch.stack(stresses), hardened


@right(TIME, example(SR2, time=6), example(SSR4, grain=12), RATE, WEIGHT_12, expect="time sr2")
def taylor_model(time, strain_rate, rotation, resistance, volume):
    schmid = torch.einsum("gij,aj->gai", rotation, SCHMID)
    latent = 1.4 - 0.4 * torch.eye(12, dtype=torch.float64)
    stress = torch.zeros(len(volume), 6, dtype=torch.float64)
    means = [stress.mean(0)]
    for step in range(1, len(time)):
        dt = time[step] - time[step - 1]
        ratio = (schmid * stress[:, None]).sum(-1) / resistance
        slip = 1e-9 * ratio.sign() * ratio.abs() ** 2
        stress = stress + dt * (strain_rate[step] - (slip[..., None] * schmid).sum(1)) @ STIFFNESS
        resistance = resistance + dt * slip.abs() @ latent
        means.append(volume @ stress / volume.sum())
    return torch.stack(means)


@right(STRESS_12, RATE, expect="grain slip slip_in")
def jacobian_over_slip_systems(stress, resistance):
    ratio = stress @ SCHMID.T / resistance
    coupling = SCHMID @ STIFFNESS @ SCHMID.T
    return torch.eye(12) + ratio[:, :, None] * coupling * resistance[:, None, :]


@right(HISTORY, WEIGHT, expect="time sr2")
def weighted_mean(stress, weight):
    return (stress * weight[:, None]).sum(1) / weight.sum()


@right(HISTORY, TIME, expect="time grain")
def work_by_slices_and_joins(stress, time):
    midway = (stress[1:] + stress[:-1]) / 2
    steps = (midway * stress.diff(dim=0)).sum(-1) * time.diff()[:, None]
    return torch.cat([steps.new_zeros(1, steps.shape[1]), steps.cumsum(0)]) + time[:, None]


@right(HISTORY, WEIGHT, expect="time grain sr2")
def merged_and_split_again(stress, weight):
    flat = stress.reshape(-1, 6) @ STIFFNESS * weight.repeat(len(stress))[:, None]
    return flat.reshape(stress.shape)


@right(ROTATION, example(R2, grain=3), NORMAL, expect="grain vec")
def traction(rotation, stress, normal):
    turned = rotation @ stress @ rotation.mT
    return (turned.reshape(-1, 9).view(-1, 3, 3) @ normal.unsqueeze(-1)).squeeze(-1)


@right(MODULI, STRESS, expect="grain sr2")
def compliance(stiffness, stress):
    return torch.linalg.solve(stiffness + 6 * torch.eye(6), stress[..., None])[..., 0]


@right(POSITION, MASS, expect="node")
def pairwise_potential(position, mass):
    distance = (position[:, None] - position[None]).norm(dim=-1) + torch.eye(len(mass))
    return (mass / distance).sum(-1)


@right(POSITION, CORNERS, expect="node vec")
def assembled_forces(position, corners):
    ends = position[corners]
    force = ends[:, 1] - ends[:, 0]
    return torch.zeros_like(position).index_add(0, corners[:, 0], force).index_add(0, corners[:, 1], -force)


@right(STRESS_12, RATE, expect=("grain sr2", "grain slip"))
def packed_state(stress, rate):
    state = 2 * torch.cat([stress, rate], -1)
    return state[:, :6] + stress, state[:, 6:] * rate


@right(STRESS, WEIGHT, expect="grain sr2")
def stress_from_an_energy(strain, modulus):
    strain.requires_grad_()
    energy = modulus * strain.square().sum(-1)
    return torch.autograd.grad(energy.sum(), strain)[0]


@right(STRESS, WEIGHT, expect="grain ssr4_i ssr4_j")
def tangent_by_torch_func(strain, modulus):
    return torch.vmap(torch.func.jacrev(lambda e, k: k * e * e.norm()))(strain, modulus)


@right(FIELD, TIME, expect="grain time")
def filled_in_place(field, time):
    out = torch.empty(field.shape[::-1])
    for step, row in enumerate(field):
        out[:, step] = row * time[step]
    return out.mul_(time)


@right(example(Scalar, time=20, grain=4), expect="time grain")
def history_that_grows_through_the_size_of_another_axis(field):
    past, out = field[:0], field[:0]
    for row in field:
        past = torch.cat([past, row[None]])
        memory = torch.exp(-torch.arange(len(past)))[:, None] * past.mean(1, keepdim=True) * row
        out = torch.cat([out, memory.sum(0, keepdim=True)])
    return out


@right(RATE, expect="grain 4")
def slip_systems_by_plane(rate):
    return rate.view(-1, 4, 3).sum(-1)


@right(FIELD, expect=("time 3", "~time grain"))
def largest_and_increments(field):
    return field.topk(3).values, torch.stack([field[n + 1] - field[n] for n in range(len(field) - 1)])


@right(example(Scalar, slip=12, slip_in=12), RATE.retag(slip="batch"), expect="grain slip")
def square_matrix_of_one_axis(interaction, rate):
    return rate @ (interaction + interaction.T)


@right(STRESS, expect="grain 3 3")
def full_matrices_by_an_index_table(stress):
    return stress[:, [0, 5, 4, 5, 1, 3, 4, 3, 2]].reshape(-1, 3, 3)


@right(TIME, expect="~time time")
def lags_of_a_slice_that_are_expected_twice(time):
    return time[1:, None] - time


@right(FIELD, expect="time grain")
def increments_padded_to_the_whole_axis(field):
    return torch.cat([field[:1], field.diff(dim=0)])


@right(TIME, expect="time")
def first_entries_as_coefficients(time):
    return (time[:, None] ** torch.arange(3) * time[:3]).sum(-1)


@right(TIME, TIME, expect="~time")
def hereditary_integral(time, strain):
    lag = time[1:, None] - time[None]
    return torch.exp(-lag.clamp(min=0)) @ strain


@right(TIME, expect="time time")
def lags_that_are_expected_twice(time):
    return time[:, None] - time
