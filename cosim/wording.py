"""Numbers as people say them, for messages and reports."""

from link.units import w_to_dbm


def quantity(value: float, unit: str) -> str:
    """A value with an SI prefix and three digits, such as `63.1 µW`."""
    from quantiphy import Quantity

    return str(Quantity(float(value), unit).render(prec=2)).replace(f"u{unit}", f"µ{unit}")


def percent(share: float) -> str:
    """A probability as people say it: `0.1 %`, or `3.2e-07` where that is easier to read."""
    return f"{100 * share:.3g} %" if share >= 1e-5 or share == 0 else f"{share:.2g}"


def in_dbm(power_w: float) -> str:
    return f"{w_to_dbm(power_w):.1f} dBm"


def series(items: list[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def capitalised(phrase: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return phrase[:1].upper() + phrase[1:]
