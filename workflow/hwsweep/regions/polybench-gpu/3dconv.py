"""Each interior cell from the window around it."""

import numpy as np


def expected(a: np.ndarray, w: np.ndarray, **_: object) -> dict[str, np.ndarray]:
    windows = np.lib.stride_tricks.sliding_window_view(a, w.shape)
    return {"b": np.pad(np.einsum("...pij,pij", windows, w), 1)}
