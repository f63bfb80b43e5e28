import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import link


@given(st.integers(8, 67), st.integers(2, 8), st.integers(1, 3), st.booleans())
def test_a_channel_within_the_prefix_is_one_gain_a_subcarrier(size, prefix, antennas, dc_null):
    rng = np.random.default_rng(size)
    grid = link.OfdmGrid(
        fft_size=size, prefix=prefix, antennas=antennas, guards=(1, 2), dc_null=dc_null
    )
    data, taps = link.complex_normal((2, antennas, grid.data_at.size), rng), [0.5, 0, 1j]
    frames = grid.fill(data)
    assert np.array_equal(grid.data(frames), data)
    assert not frames[..., [0, -2, -1] + [size // 2] * dc_null].any()
    gains = np.polyval(taps[::-1], np.exp(-2j * np.pi * (np.arange(size) - size // 2) / size))
    received = grid.demodulate(lfilter(taps, 1, grid.modulate(frames)))
    np.testing.assert_allclose(received, frames * gains, atol=1e-5)


def test_two_antennas_take_turns_with_pilots_of_energy_two():
    grid = link.OfdmGrid(antennas=2)
    power = np.abs(grid.fill(np.zeros((2, 2048)))) ** 2
    expected = np.zeros((2, 10, 256))
    expected[0, [2, 7], ::2] = expected[1, [2, 7], 1::2] = 2
    np.testing.assert_allclose(power, expected, atol=1e-6)


@pytest.mark.parametrize(
    "bad",
    [
        {"symbols": 5},
        {"prefix": 300},
        {"guards": (200, 200)},
        {"pattern": ((0, 1),)},
        {"prefix": 1.5},
    ],
)
def test_impossible_grids_are_refused(bad):
    with pytest.raises(ValueError):
        link.OfdmGrid(**bad)
