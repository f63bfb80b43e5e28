"""Shortened binary BCH codes, systematic, with the first bit as the highest power of x."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.kernels import Labels, inlined, kernel

Elements = NDArray[np.int32]
u64 = np.uint64
_REGISTER_BITS = 192
# Multiplying by this gathers the low bits of a little-endian word's bytes in its top byte.
_GATHER = u64(0x8040201008040201)


class Bch(NamedTuple):
    """A code that corrects `corrects` errors, over a field of 2**`field_bits` elements."""

    corrects: int
    field_bits: int
    powers: Elements
    """α to each power, through two periods."""
    logs: Elements
    remainders: NDArray[np.uint64]
    """Of each byte times x to the parity bits, by the generator: the top of three words."""


@kernel
def _field(primitive: int, field_bits: int) -> tuple[Elements, Elements]:
    period = (1 << field_bits) - 1
    powers, logs, element = np.empty(2 * period, np.int32), np.zeros(period + 1, np.int32), 1
    for power in range(period):
        powers[power] = powers[period + power] = element
        logs[element] = power
        element = element << 1 ^ primitive * (element >> (field_bits - 1))
    return powers, logs


def generator_polynomial(primitive: int, corrects: int) -> int:
    """The least polynomial with α to α^(2·`corrects`) as roots. Bit i stands for x^i."""
    field_bits = primitive.bit_length() - 1
    powers, logs = _field(primitive, field_bits)
    roots = {(j << k) % (logs.size - 1) for j in range(1, 2 * corrects) for k in range(field_bits)}
    terms = np.ones(1, np.int32)
    for root in roots:
        terms = np.append(0, terms) ^ np.append(np.where(terms, powers[logs[terms] + root], 0), 0)
    return sum(int(term) << power for power, term in enumerate(terms))


@functools.cache
def build_bch(primitive: int, corrects: int) -> Bch:
    """The code over the field of the polynomial `primitive`. Its parity must fill whole bytes."""
    generator = generator_polynomial(primitive, corrects)
    parity_bits, field_bits = generator.bit_length() - 1, primitive.bit_length() - 1
    remainders = []
    for byte in range(256):
        rest = byte << parity_bits
        while (excess := rest.bit_length() - 1 - parity_bits) >= 0:
            rest ^= generator << excess
        rest <<= _REGISTER_BITS - parity_bits
        remainders.append([rest >> shift & (2**64 - 1) for shift in (128, 64, 0)])
    powers, logs = _field(primitive, field_bits)
    return Bch(corrects, field_bits, powers, logs, np.array(remainders, u64))


@kernel
def _parity(code: Bch, message: Labels, parity: Labels) -> None:
    high, middle, low, table = u64(0), u64(0), u64(0), code.remainders
    for eight_bits in message.view(u64):
        byte = (high ^ eight_bits * _GATHER) >> u64(56)
        high = (high << u64(8) | middle >> u64(56)) ^ table[byte, 0]
        middle = (middle << u64(8) | low >> u64(56)) ^ table[byte, 1]
        low = low << u64(8) ^ table[byte, 2]
    for i in range(parity.size):
        parity[i] = (high, middle, low)[i >> 6] >> u64(63 - (i & 63)) & u64(1)


@kernel
def append_parity(code: Bch, frames: Labels, message_bits: int) -> None:
    """Write the parity of each frame's first `message_bits` straight after them."""
    stop = message_bits + code.corrects * code.field_bits
    for frame in range(len(frames)):
        _parity(code, frames[frame, :message_bits], frames[frame, message_bits:stop])


@inlined
def _times(code: Bch, a: int, b: int) -> int:
    return code.powers[code.logs[a] + code.logs[b]] if a and b else 0


@inlined
def _over(code: Bch, a: int, b: int) -> int:
    return code.powers[code.logs[a] - code.logs[b] + code.logs.size - 1] if a else 0


@kernel
def _locator(code: Bch, remainder: Labels) -> Elements:
    """Berlekamp and Massey's polynomial, lowest power first: a root α^-p is an error at x^p."""
    count = 2 * code.corrects
    syndromes = np.zeros(count, np.int32)
    for i in range(remainder.size):
        for j in range(count * remainder[i]):
            syndromes[j] ^= code.powers[(j + 1) * (remainder.size - 1 - i)]
    terms = np.zeros(count + 1, np.int32)
    terms[0] = 1
    earlier, earlier_miss, degree, age = terms.copy(), 1, 0, 1
    for n in range(count):
        miss = 0
        for i in range(degree + 1):
            miss ^= _times(code, terms[i], syndromes[n - i])
        before, factor = terms.copy(), _over(code, miss, earlier_miss)
        for i in range(age, count + 1):
            terms[i] ^= _times(code, factor, earlier[i - age])
        if miss and 2 * degree <= n:
            earlier, earlier_miss, degree, age = before, miss, n + 1 - degree, 0
        age += 1
    return terms[: degree + 1]


@kernel
def _has_all_roots(code: Bch, terms: Elements) -> bool:
    """Whether it divides x^(2^m) - x, which is far quicker to learn than a search finds nothing."""
    degree = terms.size - 1
    if degree < 2:
        return True
    rest = np.zeros(2 * degree, np.int32)
    rest[1] = 1
    for _ in range(code.field_bits):
        for i in range(degree - 1, -1, -1):
            rest[2 * i], rest[2 * i + 1] = _times(code, rest[i], rest[i]), 0
        for top in range(2 * degree - 2, degree - 1, -1):
            factor = _over(code, rest[top], terms[degree])
            for i in range(degree + 1):
                rest[top - degree + i] ^= _times(code, factor, terms[i])
    return rest[1] == 1 and rest.sum() == 1


@kernel
def _repair(code: Bch, word: Labels, remainder: Labels) -> bool:
    terms = _locator(code, remainder)
    degree, period = terms.size - 1, code.logs.size - 1
    if degree > code.corrects or not terms[degree] or not _has_all_roots(code, terms):
        return False
    places, found = np.empty(degree, np.int64), 0
    for power in range(word.size):
        value, point = 0, code.powers[period - power]
        for i in range(degree, -1, -1):
            value = _times(code, value, point) ^ terms[i]
        if not value:
            places[found] = word.size - 1 - power
            found += 1
            if found == degree:
                for place in places:
                    word[place] ^= 1
                return True
    return False


@kernel
def correct_words(code: Bch, words: Labels) -> NDArray[np.bool_]:
    """Correct each row of `words` in place, and say which are now codewords. Others are kept."""
    remainder = np.empty(code.corrects * code.field_bits, np.uint8)
    message_bits, valid = words.shape[1] - remainder.size, np.empty(len(words), np.bool_)
    for frame in range(len(words)):
        _parity(code, words[frame, :message_bits], remainder)
        differs = 0
        for i in range(remainder.size):
            remainder[i] ^= words[frame, message_bits + i]
            differs |= remainder[i]
        valid[frame] = not differs or _repair(code, words[frame], remainder)
    return valid
