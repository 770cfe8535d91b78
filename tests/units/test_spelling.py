"""Units as people and files spell them."""

import itertools
import subprocess
import sys

import cf_units
import pytest
from scipy import constants

import neml2
from neml2 import Scalar, UnitError

# A spelling, a unit of its dimension in SI, and the size of the first in the second.
SPELLINGS = [
    *[(text, "Pa", 1e6) for text in ("N/mm^2", "N/mm²", "N/mm2", "N mm-2", "N·mm⁻²", "N / mm**2", " MPa ")],
    *[(text, "1/s", 1) for text in ("s-1", "s^-1", "s⁻¹", "Hz", "mm/mm/s", "1/sec")],
    *[(text, "1", 1) for text in ("-", "mm/mm", "in/in", "dimensionless", "rad")],
    *[(text, "m", 1e-6) for text in ("µm", "μm", "um", "micron")],
    *[(text, "1/K", 1) for text in ("1/°C", "K-1", "1/degC")],
    *[(text, "kg/(m s)", 1) for text in ("Pa.s", "Pa s", "Pa*s")],
    ("%", "1", 0.01),
    ("1e-6/K", "1/K", 1e-6),
    ("10^-6/°C", "1/K", 1e-6),
    ("/s", "1/h", 3600),
    ("(J/kg) K", "m^2 K/s^2", 1),
    ("%/h", "1/s", 0.01 / 3600),
    ("µε", "1", 1e-6),
    ("°", "rad", constants.degree),
    ("ksi", "Pa", 1e3 * constants.psi),
    ("kgf/mm2", "Pa", 1e6 * constants.kgf),
    ("kN", "N", 1e3),
    ("ft-lbf", "J", constants.foot * constants.lbf),
    ("W/(mm °F)", "W m-1 K-1", 1800),
    ("mJ/mm3", "Pa", 1e6),
    ("t/mm^3", "kg m-3", 1e12),
    ("yr", "s", constants.Julian_year),
    ("rpm", "rad/s", constants.pi / 30),
    ("%^2", "1", 1e-4),
    ("cd/m^2", "cd m-2", 1),
    ("tonne/mm^3", "kg m-3", 1e12),
    ("N/(mm^2 s)", "Pa/s", 1e6),
    ("eV/Å", "N", constants.eV / constants.angstrom),
]


@pytest.mark.parametrize(("text", "base", "size"), [*SPELLINGS, ("MPa√mm", "Pa m^(1/2)", 1e6 * 1e-3**0.5)])
def test_spellings_have_their_size(text, base, size):
    assert Scalar(1, attrs={"units": text}).to_units(base).item() == pytest.approx(size, rel=1e-13)


@pytest.mark.parametrize(("text", "base", "size"), SPELLINGS)
def test_udunits_reads_what_we_write(text, base, size):
    written, target = [cf_units.Unit(Scalar(1).quantify(x).to_xarray().attrs["units"]) for x in (text, base)]
    assert written.convert(1, target) == pytest.approx(size, rel=1e-6)  # it rounds some constants
    label = Scalar(1).quantify(text).to_xarray().attrs["units"]
    assert Scalar(1).quantify(label).to_units(base).item() == pytest.approx(size, rel=1e-13)


@pytest.mark.parametrize(
    "text", ["°C", "degC", "deg C", "℃", "degree_Celsius", "Celsius", "degrees_Celsius", "°F", "degF", "degR"]
)
def test_temperature_scales(text):
    kelvins = constants.convert_temperature(70, "F" if "F" in text else "R" if "R" in text else "C", "K")
    value = Scalar(70).quantify(text)
    assert value.to_units("K").item() == pytest.approx(kelvins, rel=1e-14)
    assert cf_units.Unit(value.to_xarray().attrs["units"]).convert(70, "K") == pytest.approx(kelvins)


def test_round_factors_are_exact():
    assert Scalar([2e8, 3e5]).quantify("Pa").to_units("MPa").to_numpy().tolist() == [200, 0.3]
    assert Scalar(5400).quantify("s").to_units("h").item() == 1.5


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *[("C", "degC"), ("1/C", "degC"), ("F", "degF"), ("Nm", "N m"), ("kNm", "N m"), ("mil", "thou")],
        *[("cycles", "count"), ("mm/cycle", "count"), ("W/mK", "brackets"), ("J/kg K", "brackets")],
        *[(text, "brackets") for text in ("W/m·K", "W/m.K", "W/m*K", "W/m-K", "W/m^2K", "W/m²K", "kJ/mol.K")],
        *[
            ("Min", "min"),
            ("MM", "mm"),
            ("S", "'s'"),
            ("H", "'h'"),
            ("at%", "%"),
            ("na", "pure"),
            ("1e999 m", "exponent"),
        ],
        *[
            ("Pas", "Pa s"),
            ("pct", "%"),
            ("R", "degR"),
            ("N/A", "pure number"),
            ("m^1/2", "factor"),
            ("mm 2", "factor"),
        ],
        *[
            ("m^9^9^9", "exponent"),
            ("furlongs of joy", "MPa"),
            ("(", "MPa"),
            ("m + s", "MPa"),
            ("dB", "levels"),
        ],
        *[("ton/mm^3", "tonne"), ("gr/cm3", "grams"), ("10-6", "MPa"), ("ppt", "ppm"), ("kft", "MPa")],
        *[
            ("km^9e7", "exponent"),
            ("km^(99*99*99*99)", "MPa"),
            ("km⁹⁹⁹⁹⁹⁹⁹⁹", "exponent"),
            ("((km^99)^9 m)^99", "exponent"),
        ],
    ],
)
def test_what_could_be_misread_is_refused_and_stays_text(text, advice):
    value = Scalar([1, 3], dims="x", attrs={"units": text})
    with pytest.raises(UnitError, match=f"cannot be read with certainty. Write .*{advice}"):
        value.to_units("1")
    assert value.mean().units == text


def test_a_computed_unit_is_read_back_as_it_was_meant():
    """Beside each other, symbols can look like another unit: `deg K`, `W/mK` and `N/A`."""
    sizes = {
        "deg": constants.degree,
        "K": 1,
        "mK": 1e-3,
        "N": 1,
        "A": 1,
        "W": 1,
        "%": 0.01,
        "1e-6/K": 1e-6,
        "h": 3600,
    }
    bases = {"deg": "rad", "mK": "K", "%": "1", "1e-6/K": "1/K", "h": "s"}
    for (a, b), power in itertools.product(itertools.permutations(sizes, 2), (1, -1, 0.5)):
        found, base = [
            Scalar(1).quantify(x) * Scalar(1).quantify(y) ** power
            for x, y in [(a, b), (bases.get(a, a), bases.get(b, b))]
        ]
        assert found.to_units(base.units).item() == pytest.approx(sizes[a] * sizes[b] ** power), (a, b, power)


def test_an_absurd_power_in_a_table_or_in_quantify_is_quick(tmp_path):
    (tmp_path / "a.csv").write_text("t (s),x (km^9e7),y (km⁹⁹⁹⁹⁹⁹⁹⁹)\n0,1,2\n1,2,3\n", "utf-8")
    assert len(neml2.read(tmp_path / "a.csv")) >= 2
    with pytest.raises(UnitError, match="exponent"):
        Scalar(1).quantify("km^9e7")


def test_hertz_and_turns_are_not_confused():
    for source, target in [("rpm", "Hz"), ("rpm", "1/min"), ("1/min", "rpm"), ("Hz", "rad/s")]:
        with pytest.raises(UnitError, match="2π"):
            Scalar(60).quantify(source).to_units(target)


def test_pint_loads_only_when_a_unit_must_be_understood():
    program = (
        "import sys, neml2; x = neml2.Scalar([1, 2], dims='x', attrs={'units': 'MPa'});"
        "y = (x * x).mean() ** 0.5 / 3 + 1 > 120;"
        "neml2.Fields(x.to_xarray().rename('y').to_dataset()); x.quantify('MPa');"
        "(x + x.std() > x.mean()).any(); neml2.concat([x, x], 'x'); assert 'pint' not in sys.modules;"
        "x.to_units('Pa'); assert 'pint' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
