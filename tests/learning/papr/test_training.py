from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

torch = pytest.importorskip("torch")

from learning.papr import checkpoints, network, training  # noqa: E402
from learning.papr.autoencoder import PaprAutoencoder  # noqa: E402
from learning.papr.dense import DenseAutoencoder, DenseRecipe  # noqa: E402
from learning.papr.harvester import DifferentiableHarvester  # noqa: E402
from learning.papr.training import Recipe, train  # noqa: E402
from link.papr.framing import transmitted_papr_db  # noqa: E402
from link.papr.peaks import mean_power, papr_db  # noqa: E402
from link.papr.transmission import Burst  # noqa: E402

SMALL = DenseRecipe(subcarriers=8, width=64, layers=1, steps=250, batch=64, learning_rate=1e-2)
TINY = Recipe(steps=6, batch=8, width=8, shaping_steps=3, passes=2)
LOAD_OHM, MEAN_W = 2e3, 1e-4


def current_a(power_w, volts):
    return 10 * power_w * np.exp(-volts) + 3e4 * power_w**2 - 1e-3 * volts


def harvester(speed, **changes):
    power_w, volts = np.linspace(0, 8.1, 700) ** 2 * MEAN_W, np.linspace(0, 32, 3000) ** 2
    table = {"input_w": power_w, "output_v": volts, "current_a": current_a(power_w[:, None], volts)}
    settings = {"load_ohm": LOAD_OHM, "mean_input_w": MEAN_W, "speed": speed}
    return DifferentiableHarvester(**table | settings | changes)


def exact_w(powers, speed):
    def steady_w(own):
        return brentq(lambda v: current_a(MEAN_W * own, v).mean() - v / LOAD_OHM, 0, 1e3) ** 2

    return np.mean([steady_w(own) for own in (powers if speed == "slow" else [powers])]) / LOAD_OHM


@pytest.mark.parametrize("speed", ["slow", "fast"])
def test_the_harvester_and_its_gradient_follow_the_circuit_equation(speed):
    powers = np.random.default_rng(0).exponential(size=12) + 0.2
    given = torch.tensor(powers, requires_grad=True)
    (output_w := harvester(speed)(given)).backward()
    assert output_w.item() == pytest.approx(exact_w(powers, speed), rel=2e-3)
    steps = 1e-4 * np.eye(12)
    slopes = [(exact_w(powers + d, speed) - exact_w(powers - d, speed)) / 2e-4 for d in steps]
    assert given.grad.numpy() == pytest.approx(slopes, rel=0.03)


def test_the_harvester_is_not_extrapolated():
    with pytest.raises(ValueError, match="times the mean"):
        harvester("slow")(torch.tensor([70.0]))
    with pytest.raises(ValueError, match="reach past"):
        harvester("fast", output_v=[0, 1], current_a=np.ones((700, 2)))
    with pytest.raises(ValueError, match="start at 0"):
        harvester("fast", output_v=[1, 2])


def test_a_harvester_that_likes_peaks_gets_them():
    recipe = replace(TINY, steps=30, papr_weight=0, harvest_weight=1, learning_rate=0.02)
    shaped = Burst.draw(train(recipe, harvester("slow")), 200, np.random.default_rng(0))
    assert np.median(papr_db(shaped.subcarriers)) > 10
    with pytest.raises(ValueError, match="needs a harvester"):
        train(recipe)


def test_torch_and_numpy_run_the_same_network():
    model, rng = PaprAutoencoder(scrambled=False), np.random.default_rng(0)
    bits, channel = rng.integers(0, 2, (4, 128)), rng.normal(size=(4, 128)).astype("f4").view("c8")
    given = [channel * model.encode(bits), channel, np.full((4, 1), 0.1, "f4")]
    w = {name: torch.tensor(array) for name, array in model.weights.items()}
    sent = network.transmit(torch, w, torch.tensor(bits).float())
    assert sent.numpy() == pytest.approx(model.encode(bits), abs=1e-4)
    llrs = network.receive(torch, w, *map(torch.tensor, given))[-1]
    assert llrs.numpy() == pytest.approx(network.receive(np, model.weights, *given)[-1], abs=0.01)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_training_sees_the_peaks_as_transmitted_and_goes_on_from_a_model(device, monkeypatch):
    monkeypatch.setattr(training, "best_device", lambda: torch.device(device))
    model, rng = PaprAutoencoder.untrained(), np.random.default_rng(0)
    sent = Burst.draw(model, 200, rng).subcarriers
    envelope = network.envelope(torch, torch.tensor(sent, device=device))
    seen_db = training._transmitted_peaks_db(envelope, rng).mean().item()
    assert seen_db == pytest.approx(transmitted_papr_db(sent).mean(), abs=0.15)
    assert seen_db > papr_db(sent).mean() + 0.2
    moved = train(replace(TINY, steps=1, learning_rate=1e-3), start=model).weights
    assert 0 < max(np.abs(moved[name] - model.weights[name]).max() for name in moved) < 1.1e-3


def fit(recipe, **options):
    if isinstance(recipe, Recipe):
        return train(recipe, **options)
    return DenseAutoencoder(recipe).fit(**options)


@pytest.mark.parametrize("recipe", [TINY, replace(SMALL, steps=6, order=16)])
def test_an_interrupted_training_resumes_exactly(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_EVERY_S", 0)
    path, heard = tmp_path / "state.safetensors", []

    def listen(stage, done, total):
        heard.append(done)
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(recipe, checkpoint=path, progress=listen)
    whole = fit(recipe)
    bits = np.random.default_rng(0).integers(0, 2, (5, whole.shape[0]))
    for _ in range(2):
        resumed = fit(recipe, checkpoint=path, progress=listen)
        assert np.array_equal(resumed.encode(bits), whole.encode(bits))
    assert heard == [1, 2, 3, 4, 5, 6]
    with pytest.raises(ValueError, match="other settings"):
        fit(replace(recipe, seed=1), checkpoint=path)


def test_the_dense_network_trades_errors_for_peaks_and_hides_them_between_samples():
    rng = np.random.default_rng(5)
    light, heavy = (
        Burst.draw(fit(replace(SMALL, papr_weight=weight)), 1000, rng) for weight in (0, 0.5)
    )
    assert mean_power(light.scheme.encode(light.bits)) == pytest.approx(1, abs=0.03)
    assert light.error_rate(25, rng).ber < min(0.02, heavy.error_rate(25, rng).ber)
    assert papr_db(heavy.subcarriers, 1).mean() < papr_db(light.subcarriers, 1).mean() - 2
    assert papr_db(heavy.subcarriers).mean() > papr_db(heavy.subcarriers, 1).mean() + 1


@pytest.mark.parametrize("width", [64, 65])
def test_a_deep_dense_network_keeps_its_bits_while_it_lowers_the_peaks(width):
    recipe = replace(SMALL, subcarriers=16, width=width, layers=3, steps=300, papr_weight=0.05)
    burst = Burst.draw(fit(recipe), 2000, rng := np.random.default_rng(5))
    # Independent starting weights give 0.23, and plain OFDM has 5.3 dB.
    assert burst.error_rate(25, rng).ber < 0.1
    assert papr_db(burst.subcarriers, 1).mean() < 4.3


def test_the_defaults_are_the_documents():
    recipe = DenseRecipe()
    assert (recipe.order, recipe.subcarriers, recipe.snr_db, recipe.width) == (4, 64, 25, 2048)
    with pytest.raises(ValueError, match="power of two"):
        DenseRecipe(order=6)
