"""The generalised regression neural network (Specht, IEEE Trans. Neural Netw. 2(6), 1991)."""

from __future__ import annotations

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.placement.regression import KernelRegression
from learning.placement.smoothing import Floats


class GRNN(KernelRegression, MultiOutputMixin, RegressorMixin, BaseEstimator):
    r"""The generalised regression neural network, as a scikit-learn regressor.

    It is Nadaraya-Watson kernel regression, with a bandwidth for each feature :math:`d`:

    .. math::

        \hat y(x) = \frac{\sum_i w_i y_i}{\sum_i w_i}, \qquad
        w_i = \exp\left(-\sum_d \frac{(x_d - x_{id})^2}{2 \sigma_d^2}\right)

    It does not extrapolate: a prediction lies between the least and the greatest target.

    Parameters
    ----------
    bandwidth : "per-feature", "shared", float or array_like of shape (features,)
        The bandwidths in the features' own units, or how to find them by cross-validation: one for
        each feature (the default), or one multiple of every feature's standard deviation.
    validation_samples : int, default 2000
        At most this many samples, evenly spread, are predicted in cross-validation, each from all
        the others.

    Attributes
    ----------
    bandwidth_ : ndarray, shape (features,)
        The bandwidths in use.
    cv_mse_ : float
        The cross-validated mean squared error at those bandwidths. NaN where they were given.

    References
    ----------
    - D. F. Specht, IEEE Trans. Neural Netw. 2(6), 1991.

    Examples
    --------
    >>> import numpy as np
    >>> import learning
    >>> distance_m = np.linspace(10, 800, 200)[:, None]
    >>> grnn = learning.GRNN().fit(distance_m, -20 - 20 * np.log10(distance_m[:, 0]))
    >>> grnn.predict([[100]]).round().tolist()
    [-60.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Keep the samples, and find the bandwidths that best predict each one when it is left out.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            Up to 200,000 inputs.
        y : array_like, shape (samples,) or (samples, outputs)
            The targets.
        groups : array_like, shape (samples,), optional
            Samples with the same label, such as a flight, are left out together. Without this,
            neighbours in a log predict each other, and the bandwidth comes out too small.

        Returns
        -------
        GRNN
            This regressor, fitted.
        """
        inputs, targets = validate_data(
            self, X, y, multi_output=True, y_numeric=True, dtype=np.float64
        )
        return super().fit(inputs, targets, groups)

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the targets. Far from all samples, the prediction is the nearest one's target.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The inputs.

        Returns
        -------
        ndarray, shape (samples,) or (samples, outputs)
        """
        check_is_fitted(self)
        return self.predict_unchecked(validate_data(self, X, reset=False, dtype=np.float64))

    def save(self, path: str | Path) -> None:
        """Write the model to a safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        check_is_fitted(self)
        super().save(path)
