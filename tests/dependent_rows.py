"""Tables whose rows are not independent."""

import numpy as np
from scipy.signal import lfilter


def log(rng, n=1000, width=3, autocorrelation=0.99):
    """A stationary series whose rows are standard normal."""
    noise = rng.normal(size=(n, width))
    noise[1:] *= np.sqrt(1 - autocorrelation**2)
    return lfilter([1], [1, -autocorrelation], noise, axis=0)


def repeated(rng, rows, times=2, noise=0.0):
    """The rows, and then copies of them."""
    copies = np.tile(rows, (times - 1, 1))
    return np.vstack([rows, copies + noise * rng.normal(size=copies.shape)])
