"""Harvesters on torch tensors, on each device that this machine has. None needs ngspice."""

import math

import numpy as np
import pytest

import cosim
from cosim.errors import InputError

torch = pytest.importorskip("torch")

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
SAMPLED_W = np.geomspace(1e-7, 1e-3, 17)
NET_W = 0.7 * SAMPLED_W**2 / (SAMPLED_W + 2e-5) - 5e-10 * (SAMPLED_W < 1.5e-7)
SAMPLES = {"input_w": SAMPLED_W, "output_w": np.maximum(NET_W, 0), "net_w": NET_W}
CURVE = cosim.ScenarioHarvester(name="", model=cosim.HarvestCurve(**SAMPLES), samples=SAMPLES)
HARVESTERS = {
    "linear": cosim.harvester(efficiency=0.5),
    "logistic": cosim.harvester(saturation_w=1e-4, knee_w=1e-4, steepness_per_w=1e4),
    "curve": CURVE,
    "shared": CURVE.over_share(0.01),
    "arithmetic": cosim.as_harvester(lambda rf_w: rf_w**2 / (rf_w + 1e-5) - 1e-8),
    "numpy": cosim.as_harvester(lambda rf_w: 1e-4 * np.tanh(rf_w / 2e-4)),
    "scalar": cosim.as_harvester(lambda rf_w: 1e-4 * math.tanh(rf_w / 2e-4)),
}
# Below, within and above the samples, and on none of them.
POWERS_W = np.geomspace(1.3e-8, 2.3e-3, 24).reshape(4, 6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("harvest", HARVESTERS.values(), ids=HARVESTERS)
@pytest.mark.parametrize(("dtype", "share"), [(torch.float64, 1e-6), (torch.float32, 2e-3)])
@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_values_and_gradients_are_those_of_numpy(harvest, device, dtype, share):
    rf_w = torch.tensor(POWERS_W, dtype=dtype, device=device, requires_grad=True)
    dc_w = harvest(rf_w)
    assert (dc_w.device, dc_w.dtype, dc_w.shape) == (rf_w.device, dtype, rf_w.shape)
    np.testing.assert_allclose(dc_w.detach().cpu(), harvest(POWERS_W), rtol=share)
    dc_w.sum().backward()
    slopes = (harvest(POWERS_W * 1.00001) - harvest(POWERS_W * 0.99999)) / (2e-5 * POWERS_W)
    np.testing.assert_allclose(rf_w.grad.cpu(), slopes, rtol=share, atol=share / 1e3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("harvest", HARVESTERS.values(), ids=HARVESTERS)
def test_no_power_has_a_gradient_and_a_level_in_dbm_is_refused(harvest, device):
    rf_w = torch.zeros((), dtype=torch.float64, device=device, requires_grad=True)
    harvest(rf_w).backward()
    assert 0 <= rf_w.grad <= 1
    with pytest.raises(InputError, match="in dBm"):
        harvest(torch.tensor([1, -12], device=device))
    with pytest.raises(InputError, match="complex"):
        harvest(torch.tensor([1j], device=device))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("speed", ["slow", "fast"])
def test_an_envelope_s_harvest_follows_a_square_law_source(speed, device):
    from learning.papr.harvester import DifferentiableHarvester

    # I = 0.1·P − V / 10 kΩ into 10 kΩ gives V = 500·P.
    input_w, volts = np.linspace(0, 1e-3, 11), np.linspace(0, 1, 11)
    table = input_w, volts, 0.1 * input_w[:, None] - volts / 1e4
    harvest = DifferentiableHarvester(*table, load_ohm=1e4, mean_input_w=1e-4, speed=speed)
    shares = np.array([0.3, 0.5, 2.2])
    powers = torch.tensor(shares, device=device, requires_grad=True)
    (dc_w := harvest(powers)).backward()
    seen = shares if speed == "slow" else np.ones(3)
    assert dc_w.device == powers.device
    assert dc_w.item() == pytest.approx(np.mean((0.05 * seen) ** 2) / 1e4)
    np.testing.assert_allclose(powers.grad.cpu(), 2 * 0.05**2 * seen / 3e4)
