"""Equalisers by name, and from a file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from learning.equalisers import classical, expansions, lstm, mlp, sequence
from learning.equalisers.base import KIND, Equaliser
from learning.storage import load_model
from link.checks import require_choice
from link.errors import InputError
from link.waveforms.modems import Modem

_KINDS: tuple[type[Equaliser], ...] = (
    classical.ZeroForcing,
    classical.Mmse,
    classical.Lms,
    classical.Nlms,
    classical.Rls,
    classical.Cma,
    classical.DecisionFeedback,
    sequence.Mlse,
    sequence.Map,
    mlp.Mlp,
    expansions.Rbf,
    expansions.Svm,
    expansions.Flann,
    expansions.Polynomial,
    lstm.Lstm,
    sequence.NeuralViterbi,
)
EQUALISERS = {kind.name: kind for kind in _KINDS}


def make_equaliser(
    name: str, modulation: str = "qpsk", seed: int = 0, **parameters: Any
) -> Equaliser:
    """Make an untrained equaliser, classical or learned, with scikit-learn's interface.

    Parameters
    ----------
    name : str
        The method. Each is listed with the further parameters that it takes.

        - "zf", "mmse": a linear filter designed from the least-squares channel estimate (`taps`).
        - "dfe": the MMSE decision-feedback equaliser (`taps`, `feedback`).
        - "lms", "nlms": adaptive filters (`taps`, `step`, `passes`, `track`).
        - "rls": recursive least squares (`taps`, `forgetting`, `passes`, `track`).
        - "cma": the blind constant-modulus algorithm, with the parameters of "lms". Known symbols
          settle only its length, delay and phase. QAM needs long training.
        - "mlse", "map": Viterbi and BCJR detection on the channel estimate (`max_branches`).
        - "mlp", "lstm": a perceptron and an LSTM (`hidden`, `steps`, `learning_rate`,
          `weight_decay`). Training the LSTM needs torch, and running a saved one does not.
        - "rbf": Gaussian units on k-means centres (`centres`, `width`, `penalty`).
        - "svm": a reduced support-vector machine, with the parameters of "rbf".
        - "flann": a functional-link network (`expansion`, `order`, `penalty`).
        - "polynomial": a Volterra filter (`degree`, `spread`, `penalty`).
        - "neural-viterbi": Viterbi detection on learned branch outputs (`max_branches`, `refine`).

        Those from "mlp" to "polynomial" also take `taps` and `feedback`.
    modulation : str, default "qpsk"
        One of `link.MODULATIONS`.
    seed : int, default 0
        The seed of the training's random draws.
    taps : int, optional
        The length of the filter, or of a learned model's window of samples. By default it suits the
        channel and the amount of training.
    feedback : int or bool, optional
        The number of past decisions fed back. True means all that interfere, and is the default of
        "dfe". The learned equalisers have none by default.
    step : float, optional
        The step size, for samples of unit power. By default it is 0.15 over the length for "lms",
        0.15 for "nlms", and 0.04 over the length for "cma".
    forgetting : float, optional
        The forgetting factor of "rls". By default it is 1, or 0.99 with `track`.
    passes : int, optional
        The passes over the training block: 100 by default, with a shrinking step, or 1 for "rls".
    track : bool, default False
        Keep adapting to the decisions in `Equaliser.predict`, from the trained weights at each
        call. Every other equaliser assumes that the channel is constant.
    max_branches : int, default 4096
        The size of the trellis. The default holds six taps of QPSK, three of 16-QAM or two of
        64-QAM.
    refine : int, default 1
        How many times "neural-viterbi" corrects its branch outputs from its own decisions on the
        block in hand. The fitted model does not change.
    hidden : int or sequence of int, optional
        The tanh units in each layer of "mlp", (48, 48) by default, or the cells of "lstm", 32.
    steps, learning_rate, weight_decay : optional
        The settings of AdamW: 4000, 0.01 and 0.03 for "mlp", and 1200, 0.02 and 0.1 for "lstm".
    centres : int, default 400
        The number of Gaussian units, or of the training symbols that span the SVM.
    width : float, optional
        The kernel's standard deviation, over that of the inputs. By default it is validated.
    penalty : float, optional
        The penalty on the squared weights. By default it is validated.
    expansion : {"trigonometric", "legendre", "chebyshev"}, default "trigonometric"
        The functions that "flann" applies to each input, besides the products of pairs.
    order : int, default 4
        The number of those functions.
    degree : int, default 3
        The degree of "polynomial".
    spread : int, default 2
        How many places apart the inputs in one of its products may be.

    Returns
    -------
    Equaliser

    Notes
    -----
    The equalisers from "mlp" to "polynomial" learn a correction to the MMSE filter's estimate. The
    last fifth of the training block is held out to choose the penalty, width or stopping point, and
    to calibrate the LLRs. If the channel commutes with rotations of the constellation, as an
    amplifier does, rotated copies augment the training data.

    "neural-viterbi" fits the noiseless sample on each branch as a sum of a linear part, a small
    network on the mixed symbols, products of symbols, and a free term for each branch. Marginal
    likelihood sets the weight of each part and the length of the trellis. The noise is taken as
    white, Gaussian and added last.

    For a channel longer than `max_branches` allows, a prefilter makes it minimum-phase, and each
    survivor cancels the taps that the trellis leaves out. This is not quite optimal, and its LLRs
    are overconfident inside an error burst. The prefilter also smears any distortion, so
    "neural-viterbi" then has an error floor where "polynomial" or "mlp" may have none.

    The algorithms are also plain functions in `link.equalisers`: `adaptive.adapt`,
    `filters.design_filter`, `identification.identify`, and `trellis.Trellis` for a known channel.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> import learning
    >>> modem = link.Modem("qpsk")
    >>> sent = modem.map(modem.random_labels(1000, rng))
    >>> received = link.add_awgn(np.convolve(sent, [1, 0.5j])[:1000], 0.01, rng)
    >>> equaliser = learning.make_equaliser("mmse").fit(received[:500], sent[:500])
    >>> equaliser.score(received[500:], sent[500:]) > 0.99
    True
    """
    name = str(name).strip().lower().replace("_", "-")
    require_choice(EQUALISERS, equaliser=name)
    Modem(modulation)
    equaliser = EQUALISERS[name](modulation=modulation, seed=seed)
    known = equaliser.get_params()
    if unknown := sorted(parameters.keys() - known):
        raise InputError(f"{name} has no parameter {unknown[0]!r}; it has {', '.join(known)}")
    return equaliser.set_params(**parameters)


def load_equaliser(path: str | Path) -> Equaliser:
    """Read a trained equaliser that `Equaliser.save` wrote.

    Nothing in the file is executed, and no equaliser needs torch to be loaded or run.

    Parameters
    ----------
    path : str or Path
        A safetensors file. A damaged one raises `InputError`.

    Returns
    -------
    Equaliser
    """
    settings, arrays = load_model(path, KIND)
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings["parameters"].items()
    }
    return make_equaliser(settings["name"], **parameters).restore(arrays)
