"""Units of measure: how headers spell them, and the factors between them."""

import functools
import math
import re
import unicodedata

G, FOOT, INCH, MPH = 9.80665, 0.3048, 0.0254, 0.44704
AS_RECORDED = "as recorded"  # stands for a unit that nobody has stated

# For each quantity, the size of each unit. Messages use the first spelling.
QUANTITIES = {
    "time": {
        "s sec secs second seconds": 1.0,
        "ms msec millis milliseconds": 1e-3,
        "us microseconds": 1e-6,
        "ns nanoseconds": 1e-9,
        "min minutes": 60.0,
        "h hr hours": 3600.0,
    },
    "acceleration": {
        "m/s² m/s/s mps2 m/sec2": 1.0,
        "g": G,
        "mg": G / 1000,
        "ft/s² fps2": FOOT,
        "cm/s²": 0.01,
        "km/h/s": 1 / 3.6,
    },
    "rotation rate": {"rad/s rad/sec": 1.0, "deg/s dps deg/sec degrees/s": math.pi / 180},
    "speed": {
        "m/s ms-1 mps m/sec meters/second metres/second": 1.0,
        "km/h kph kmph km/hr kmh-1": 1 / 3.6,
        "mph mi/h": MPH,
        "ft/s fps": FOOT,
        "kn kt knots": 1852 / 3600,
        "cm/s": 0.01,
    },
    "length": {
        "m meters metres": 1.0,
        "ft feet": FOOT,
        "cm": 0.01,
        "mm": 0.001,
        "km": 1000.0,
        "in inches": INCH,
        "mi miles": 1609.344,
    },
    "angle": {"deg degree degrees": 1.0, "rad radians": 180 / math.pi},
    "engine speed": {"rpm 1/min": 1.0},
    "share": {"% percent": 1.0},
    "rotation": {"quaternion": 1.0},
}
_NARROW = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")  # from full-width brackets
_BRACKETS = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]\s*")


@functools.lru_cache(maxsize=1024)
def _key(unit: str) -> str:
    """`m/s²`, `m/s^2`, `m_s2` and `m s-2` are one unit."""
    # A lone ² in Windows-1252 is often taken for the ogonek of Windows-1250.
    text = unit.replace("º", "°").replace("\N{OGONEK}", "²")
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[^\w%]|_", "", text.replace("°", "deg").replace("μ", "u"))


_SIZES = {
    quantity: {_key(word): size for words, size in units.items() for word in words.split()}
    for quantity, units in QUANTITIES.items()
}


def names(quantity: str) -> list[str]:
    return [words.split()[0] for words in QUANTITIES[quantity]]


def size(unit: str, quantity: str) -> float | None:
    """None: it is no unit of that quantity."""
    return _SIZES[quantity].get(_key(unit))


@functools.lru_cache(maxsize=1024)
def factor(source: str, target: str) -> float | None:
    """What turns values in `source` into `target`. None: they measure different things."""
    if _key(source) == _key(target):
        return 1.0
    pairs = ((size(source, quantity), size(target, quantity)) for quantity in QUANTITIES)
    return next((have / want for have, want in pairs if have and want), None)


def is_unit(text: str) -> bool:
    return any(size(text, quantity) for quantity in QUANTITIES)


@functools.lru_cache(maxsize=4096)
def split_header(header: str, quantity: str | None = None) -> tuple[str, str | None]:
    """A header's name and its unit, as in `speed (km/h)`.

    Without brackets, as in `speed_km_h`, the ending counts only if it is a unit of `quantity`.
    """
    if match := _BRACKETS.fullmatch(header.translate(_NARROW)):
        return match[1], match[2].strip() if _key(match[2]) else None
    for gap in re.finditer(r"[_ ]+|(?<=[a-z])(?=[A-Z])", header) if quantity else ():
        if gap.start() and size(header[gap.end() :], str(quantity)):
            return header[: gap.start()], header[gap.end() :]
    return header, None
