"""`--vary`: which of a deck's parameters to change, and between what values."""

from collections.abc import Mapping, Sequence

from cosim.errors import InputError
from netlists import sizing
from netlists.loader.deck import Deck


def parse_ranges(
    vary: str | Sequence[str], deck: Deck, known: Mapping[str, sizing.Size] | None = None
) -> dict[str, sizing.Size]:
    """The sizes for `name` or `name=low:high`, separated by commas.

    A name alone takes its range from `known`, or else 30 times either way from the deck's value.
    """
    text = vary if isinstance(vary, str) else ",".join(vary)
    own, sizes = sizing.literal_values(deck), {}
    for item in filter(str.strip, text.lower().split(",")):
        name, _, span = (part.strip() for part in item.partition("="))
        if known and name in known and not span:
            sizes[name] = known[name]
            continue
        deck.statements({name: 1.0})  # It refuses an unknown name, with a suggestion.
        if not span:
            if own.get(name, 0) <= 0:
                raise InputError(
                    f"{name} is not a positive number in the deck; vary it as {name}=low:high"
                )
            sizes[name] = sizing.around(own[name])
            continue
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise InputError(
                f"a range is name=low:high in plain numbers, such as 1e-9:2e-7; got {item!r}"
            ) from None
        start = known[name].start if known and name in known else own.get(name, (low + high) / 2)
        sizes[name] = sizing.Size(
            min(max(start, low), high), low, high, knee=0.0 if low else high / 20
        )
    if not sizes:
        raise InputError("name at least one parameter to vary")
    return sizes
