"""Energy's names and units."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_WITH_UNIT = re.compile(
    r"(?P<rest>.*?)(?:^|[\W_]+|(?<=[a-z])(?-i:(?=[JW])))"
    r"(?P<prefix>[nuµμmk]|nano|micro|milli|kilo|mega|)(?P<unit>j|joules?|wh)[\W_]*",
    re.IGNORECASE,
)
_EXPONENTS = {
    **{"n": -9, "nano": -9, "u": -6, "µ": -6, "μ": -6, "micro": -6, "m": -3, "milli": -3},
    **{"": 0, "k": 3, "kilo": 3, "mega": 6},
}
# Not that of a part, such as DRAM's, which would pass for the whole.
_WHOLE = re.compile(r"(total|mean|avg|average|median)?energy(consum(ed|ption)|tosolution)?(in)?")


def joules_per(name: str) -> float | None:
    """Of the unit that a name ends with, as in Energy [Wh], energy_mJ or energyInJoules."""
    found = _WITH_UNIT.fullmatch(name)
    # ENERGY_MJ may be in millijoules or in megajoules.
    if not found or (found["prefix"] == "M" and name.isupper()):
        return None
    exponent = 6 if found["prefix"] == "M" else _EXPONENTS.get(found["prefix"].lower())
    if exponent is None:
        return None
    return 10.0**exponent * (3600 if found["unit"].lower() == "wh" else 1)


def is_energy(name: str) -> bool:
    """Of a whole execution, with a unit."""
    if not (found := _WITH_UNIT.fullmatch(name)) or not joules_per(name):
        return False
    rest = re.sub(r"[\W_]+", "", found["rest"].lower())
    return bool(_WHOLE.fullmatch(rest)) or (not rest and len(found["unit"]) > 2)


def in_joules(values: pa.ChunkedArray, joules: float) -> pa.ChunkedArray:
    # 0.001 is no exact float, but 1000 is.
    per_joule = round(1 / joules)
    is_fraction = abs(per_joule * joules - 1) < 1e-9
    return pc.divide(values, per_joule) if is_fraction else pc.multiply(values, joules)
