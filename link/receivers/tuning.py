"""Where a signal lies in a recording's band, before anything is known of its symbols."""

import numpy as np
import scipy.fft
from scipy.signal import find_peaks, welch

from link.kernels import Samples

_BINS_A_SYMBOL = 16
_MOST_CENTRES = 4
_WEAKEST_SHARE = 0.01


def likely_centres(samples: Samples, samples_per_symbol: float) -> list[float]:
    """Carrier offsets to try, in cycles a symbol: the middles of the strongest bands, then zero.

    Known symbols show an offset only to within a whole symbol rate, and a matched filter that is
    that far off passes little but noise.
    """
    size = int(_BINS_A_SYMBOL * samples_per_symbol)
    if samples_per_symbol < 1.2 or samples.size < 2 * size:
        return [0.0]
    density = welch(samples, nperseg=size, noverlap=0, detrend=False, return_onesided=False)[1]
    offsets = scipy.fft.fftfreq(size) * samples_per_symbol
    shape = np.cos(np.pi / 2 * np.clip(offsets / 0.75, -1, 1)) ** 2
    band = scipy.fft.ifft(scipy.fft.fft(density) * scipy.fft.fft(shape)).real
    lowest = int(band.argmin())
    band, offsets = np.roll(band - band[lowest], -lowest), np.roll(offsets, -lowest)
    peaks = find_peaks(np.append(band, 0), prominence=_WEAKEST_SHARE * band.max())[0]
    centres = offsets[peaks[np.argsort(-band[peaks])[:_MOST_CENTRES]]].tolist()
    return centres + [0.0] * all(abs(centre) > 0.2 for centre in centres)
