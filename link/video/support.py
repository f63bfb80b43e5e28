"""PyAV and scikit-image, an extra: import them from here, so that their absence gives one line."""

from link.errors import RunError

try:
    import av
    import skimage
except ModuleNotFoundError:
    raise RunError(
        'this needs PyAV and scikit-image: run `pip install "swipt-cosim[video]"`'
    ) from None

__all__ = ["av", "skimage"]
