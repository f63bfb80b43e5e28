import numpy as np
import pytest

import link

STAGGERED = tuple(tuple({0: 0, 2: 1}.get((k + m) % 5, -1) for k in range(24)) for m in range(4))
every_grid = pytest.mark.parametrize(
    "grid",
    [
        link.OfdmGrid(
            fft_size=33, prefix=8, antennas=2, pilot_spacing=4, guards=(2, 1), dc_null=True
        ),
        link.OfdmGrid(fft_size=24, prefix=8, antennas=2, symbols=4, pattern=STAGGERED),
    ],
)


def estimation_errors(grid, estimator, gains, noise, rng):
    frames = grid.fill(link.complex_normal((len(gains), 2, grid.data_at.size), rng))
    received = link.add_awgn(np.sum(gains * frames[:, None], axis=2), noise, rng)
    return np.abs(estimator.estimate(received) - grid.data(gains))[:, 0] ** 2


@every_grid
def test_least_squares_follows_a_bilinear_channel_with_the_variance_that_it_states(grid):
    symbol, subcarrier = np.indices(grid.layout.shape)
    gains = np.broadcast_to(
        (1 + 0.2j * symbol) * (1 - 0.1 * subcarrier), (4000, 1, 2, *symbol.shape)
    )
    estimator = link.LeastSquares(grid, 0.01)
    errors = estimation_errors(grid, estimator, gains, 0.01, np.random.default_rng(0))
    np.testing.assert_allclose(errors.mean(0), estimator.error_variance, rtol=5 / 4000**0.5)


@every_grid
@pytest.mark.parametrize("profile", ["tdl-c", "tdl-d"])
def test_lmmse_has_the_variance_that_it_states_and_beats_least_squares(grid, profile):
    rng, channel = (
        np.random.default_rng(1),
        link.Multipath(link.DelayProfile.standard(profile, 1e-6), 900),
    )
    response = channel.profile.frequency_response(grid.frequencies_hz)
    gains = channel.draw_spectra((3000, 1, 2), grid.symbols, grid.symbol_s, response, rng)
    estimator = link.Lmmse(grid, 0.05, channel)
    errors = estimation_errors(grid, estimator, gains, 0.05, rng)
    assert np.all(np.abs(errors.mean(0) - estimator.error_variance) < 5 * errors.std(0) / 3000**0.5)
    assert (
        errors.mean()
        < estimation_errors(grid, link.LeastSquares(grid, 0.05), gains, 0.05, rng).mean()
    )


@every_grid
@pytest.mark.parametrize("scale", [1e-9, 1e-5, 1e4])
def test_lmmse_does_not_depend_on_the_channels_scale(grid, scale):
    channel = link.Multipath(link.DelayProfile.standard("tdl-d", 1e-6), 900)
    response = channel.profile.frequency_response(grid.frequencies_hz)
    frames = link.complex_normal((1, *grid.layout.shape), np.random.default_rng(2))
    unit = link.Lmmse(grid, 0.05, channel)
    scaled = link.Lmmse(grid, 0.05 * scale**2, channel, response=scale * response)
    np.testing.assert_allclose(scaled.error_variance / scale**2, unit.error_variance, rtol=1e-4)
    np.testing.assert_allclose(
        scaled.estimate(scale * frames) / scale, unit.estimate(frames), atol=1e-4
    )
