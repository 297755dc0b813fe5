"""One time step."""

import numpy as np


def expected(ex: np.ndarray, ey: np.ndarray, hz: np.ndarray, **_: object) -> dict[str, np.ndarray]:
    ex, ey, hz = ex.copy(), ey.copy(), hz.copy()
    ey[0] = 2
    ey[1:] -= 0.5 * np.diff(hz, axis=0)
    ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
    hz[:-1, :-1] -= 0.7 * (np.diff(ex, axis=1)[:-1] + np.diff(ey, axis=0)[:, :-1])
    return {"ex": ex, "ey": ey, "hz": hz}
