"""The upper triangle stays as it is."""

import numpy as np


def expected(a: np.ndarray, c: np.ndarray, **_: object) -> dict[str, np.ndarray]:
    return {"c": np.tril(1.5 * a @ a.T + 0.75 * c) + np.triu(c, 1)}
