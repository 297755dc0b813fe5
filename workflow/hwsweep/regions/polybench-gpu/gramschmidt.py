"""By Householder's method, with the signs that make R's diagonal positive."""

import numpy as np


def expected(a: np.ndarray, **_: object) -> dict[str, np.ndarray]:
    q, r = np.linalg.qr(a)
    signs = np.sign(np.diag(r))
    return {"a": q * signs, "r": r * signs[:, None]}
