import random

import pytest

from neml2._xarray import distinct_names


@pytest.fixture
def grouped(read):
    """Each field of a table with these names, and the names of its components."""

    def grouped(text):
        names = text.split()
        row = ",".join(map(str, range(len(names))))
        has_six = {"shear": "tensor"} if len(names) == 6 else {}
        dataset = read(f"{','.join(names)}\n{row}\n", skiprows=0, **has_six)
        return {x: " ".join(names[int(at)] for at in dataset[x].values.flat) for x in dataset.data_vars}

    return grouped


@pytest.mark.parametrize(
    ("names", "field"),
    [
        ("u_x u_y u_z", "u"),
        ("DISPLX DISPLY DISPLZ", "DISPL"),
        ("rot_q rot_x rot_y rot_z", "rot"),
        ("r_mrp_x r_mrp_y r_mrp_z", "r"),
        ("flux_x flux_y flux_z", "flux"),
        ("spin_zy spin_xz spin_yx", "spin"),
        ("exx eyy ezz eyz exz exy", "e"),
        ("SIGXX SIGYY SIGZZ SIGYZ SIGZX SIGXY", "SIG"),
        ("S_XX s_yy s_Zz s_yz s_xz s_xy", "S"),
    ],
)
def test_components_are_ordered_by_suffix_whatever_their_order_in_the_file(grouped, names, field):
    for seed in range(6):
        shuffled = random.Random(seed).sample(names.split(), len(names.split()))
        assert grouped(" ".join(shuffled)) == {field: names}


@pytest.mark.parametrize(
    "names",
    [
        "u_x u_y",
        "s_xx s_yy s_zz",
        "s_xx s_xy s_xz",
        "sxx sxy sxz",
        "s_xx s_yy s_zz s_xy",
        "s_xx s_yy s_zz s_yz s_xz s_xy s_zx",
        "u_x u_y u_z u_xx",
        "u_x u_X u_y u_z",
        "u_x u_y u_z u_w",
        "x y z",
        "xx xy xz",
    ],
)
def test_any_other_set_stays_scalars(grouped, names):
    assert grouped(names) == {name: name for name in names.split()}


def test_stems_that_differ_only_in_case_are_two_fields_if_both_are_complete(grouped):
    assert grouped("E_x e_x E_y e_y E_z e_z") == {"E": "E_x E_y E_z", "e": "e_x e_y e_z"}


def test_a_scalar_keeps_the_name_that_a_group_would_take(grouped):
    assert grouped("u_x u_y u_z u") == {"u_vec": "u_x u_y u_z", "u": "u"}
    assert grouped("T_x T_y T_z T_k") == {"T": "T_x T_y T_z", "T_k": "T_k"}


def test_a_suffix_never_takes_a_name_that_is_wanted_as_it_is():
    wishes = [("T", "_element"), ("T", "_node"), ("T_node", "_node"), ("time", "_global")]
    assert distinct_names(wishes, taken=["time"]) == ["T", "T_node_2", "T_node", "time_global"]
