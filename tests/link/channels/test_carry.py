import numpy as np
import pytest

import link


@pytest.mark.parametrize("doppler_hz", [0, 300, 4e5])
@pytest.mark.parametrize("name", ["tdl-a", "tdl-d"])
def test_carrying_a_signal_equals_applying_drawn_taps(name, doppler_hz):
    channel = link.Multipath(link.DelayProfile.standard(name, 3e-7), doppler_hz, 0.5)
    signal = link.complex_normal((2, 2, 95), np.random.default_rng(0))
    taps = np.array(list(channel.draw_taps((2, 3, 2), 101, 4e6, np.random.default_rng(1))))
    arrived, means = channel.carry(signal, 3, 101, 4e6, np.random.default_rng(1), [(7, 50)])
    np.testing.assert_allclose(arrived, link.apply_taps(taps, signal), atol=1e-5)
    np.testing.assert_allclose(means[..., 0, :], taps[..., 7:50].mean(-1), atol=1e-5)
