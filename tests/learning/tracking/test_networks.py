import numpy as np
import pytest

torch = pytest.importorskip("torch")

from learning.torch_support import one_thread  # noqa: E402
from learning.tracking.cells import TdlLstm, TdlVrc, initialise  # noqa: E402
from learning.tracking.gate_training import GateNetwork, pretrain  # noqa: E402
from learning.tracking.paper_network import LAYERS, PaperNetwork  # noqa: E402
from learning.tracking.real_networks import TrainingSet, network_inputs  # noqa: E402
from learning.tracking.rivals import KERNELS, NETWORKS, KernelRegression  # noqa: E402
from learning.tracking.tracker import ChannelTracker  # noqa: E402
from link.prediction.clarke import Clarke, observe  # noqa: E402
from link.prediction.experts import STRIDE, consult  # noqa: E402
from link.prediction.streams import nmse_db  # noqa: E402


@pytest.fixture(autouse=True)
def _one_thread():
    with one_thread():
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("taps", [1, 2, 5])
@pytest.mark.parametrize("kind", [TdlVrc, TdlLstm])
def test_cells_follow_their_equations(kind, taps, rng):
    cell = initialise(kind(3, 4, taps), rng)
    fed, fed_back, bias, other_bias = (p.detach().numpy() for p in cell.parameters())
    inputs = rng.normal(size=(9, 3))
    outputs = cell(torch.tensor(inputs[None]).float())[0][0].detach().numpy()
    by_delay = np.split(fed, taps, axis=1)[::-1]
    hidden, memory = np.zeros((2, 4))
    for t in range(9):
        total = fed_back @ hidden + bias + other_bias
        total += sum(by_delay[k] @ inputs[t - k] for k in range(min(taps, t + 1)))
        if kind is TdlVrc:
            hidden = np.tanh(total)
        else:
            admit, keep, _, show = np.split(1 / (1 + np.exp(-total)), 4)
            memory = keep * memory + admit * np.tanh(total[8:12])
            hidden = show * np.tanh(memory)
        assert outputs[t] == pytest.approx(hidden, abs=1e-5)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_vanilla_cells_gradient_equals_torchs(device, rng):
    cell = initialise(TdlVrc(3, 4, taps=1), rng).double().to(device)
    inputs, first = (
        torch.tensor(rng.normal(size=shape), device=device, requires_grad=True)
        for shape in ((2, 7, 3), (2, 4))
    )
    ours, theirs = (
        torch.autograd.grad(outputs.sin().sum(), [inputs, first, *cell.parameters()])
        for outputs in (cell(inputs, (None, first))[0], cell.cell(inputs, first[None])[0])
    )
    assert all(map(torch.allclose, ours, theirs))


def test_training_has_converged_only_when_it_stops_improving(rng):
    training_set = TrainingSet(Clarke(0.005).draw(64, 400, rng), rng, snr_db=(-1, 1))
    network, unseen = initialise(NETWORKS["mlp"](), rng), training_set.batch(64)
    assert not network.converge(training_set, unseen, 5, 0.003, most_rounds=3)[1]
    assert network.converge(training_set, unseen, 30, 0.003, most_rounds=7)[1]
    before = network.error(unseen).item()
    network.learn(training_set, 100, 0.001)
    assert network.error(unseen).item() > before * 10**-0.03  # The ledger's tolerance, 0.3 dB.


def test_the_compiled_gate_equals_torchs(rng):
    tracker = ChannelTracker.pretrained()
    observed = observe(Clarke(0.01).draw(3, 600, rng), 5, rng, 0.1)
    predictions, features = consult(observed)
    network = GateNetwork().adopt(tracker.weights)
    for shares, compiled in ((network, tracker), (network.steady, tracker.without_network())):
        weights = shares(torch.from_numpy(features)).detach().numpy().repeat(STRIDE, axis=1)
        assert compiled.predict(observed) == pytest.approx(
            (weights * predictions).sum(-1), abs=1e-4
        )


def test_training_from_nothing_gives_a_working_tracker(rng):
    tracker = ChannelTracker(pretrain(rng, links=16, updates=10))
    gains = Clarke(0.00715).draw(16, 1500, rng)
    assert nmse_db(tracker.predict(observe(gains, 0, rng)), gains, 500) < -9


def test_fitting_mends_a_bad_gate_and_survives_saving(rng, tmp_path):
    weights = dict(ChannelTracker.pretrained().weights)
    weights["head.bias"] = weights["head.bias"] - np.float32(6) * (np.arange(19) >= 16)
    tracker = ChannelTracker(weights)
    gains = Clarke(0.05).draw(8, 1200, rng)
    observed = observe(gains, 20, rng, 0.05) * 1e-4
    before = nmse_db(tracker.predict(observed) * 1e4, gains, 600)
    tracker.fit(observed[:, :600], updates=60).save(tmp_path / "own")
    predicted = ChannelTracker.load(tmp_path / "own").predict(observed)
    assert np.array_equal(predicted, tracker.predict(observed))
    assert nmse_db(predicted * 1e4, gains, 600) < before - 1


def test_a_sample_under_a_twentieth_of_the_peak_so_far_is_lost():
    inputs = network_inputs(np.array([[0.01, 1j, 0.06, 0.04j, np.nan, 10, 0.4]]), np.zeros(1))
    assert inputs[..., 1].tolist() == [[0, 0, 0, 1, 1, 0, 1]] * 2


@pytest.mark.parametrize(
    "build",
    [
        *NETWORKS.values(),
        PaperNetwork,
        lambda: PaperNetwork(cell="vrc", route="fast"),
        *(lambda name=name: PaperNetwork(without=[name]) for name in LAYERS),
    ],
)
def test_a_network_is_the_same_step_by_step_and_so_is_causal(build, rng):
    network = initialise(build(), rng)
    observed = observe(Clarke(0.01).draw(2, 40, rng), 5, rng, 0.2)
    stream = network.stream(2)
    stepped = np.transpose([stream.step(pair) for pair in observed.T])
    assert stepped == pytest.approx(network.stream(2).extend(observed), abs=1e-5)
    assert stepped.std() > 1e-3  # A hundred times the tolerance.


def test_the_routes_mix_the_first_layers_as_described(rng):
    inputs = network_inputs(np.array([[1, np.nan, 0.5, 0.01 + 0j]]), np.zeros(1))
    for route, recovered_share in (("slow", [0, 1, 0, 1]), ("fast", [0.5] * 4)):
        network = initialise(PaperNetwork(route=route, without=["L2", "L4"]), rng)
        denoised, recovered = network.layers["L1"](inputs[..., :1]), network.layers["L3"](inputs)
        expected = torch.lerp(
            denoised[0], recovered[0], torch.tensor(recovered_share)[:, None] * 1.0
        )
        assert torch.allclose(network(inputs)[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["paper", "tdnn", *KERNELS])
def test_a_little_training_beats_the_best_use_of_one_sample(name, rng):
    training_set = TrainingSet(Clarke(0.005).draw(64, 400, rng), rng, snr_db=(-1, 1))
    if name in KERNELS:
        model = KernelRegression(name, training_set, 200)
    else:
        model = initialise(NETWORKS.get(name, PaperNetwork)(), rng)
        curves = model.learn(training_set, 30, 0.01)
        assert set(curves) == {"whole", *(LAYERS if name == "paper" else ())}
    gains = Clarke(0.005).draw(16, 400, rng)
    # One sample at 0 dB gives -3 dB.
    assert nmse_db(model.stream(16).extend(observe(gains, 0, rng)), gains, 50) < -6
