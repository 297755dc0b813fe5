"""Each column is a variable."""

import numpy as np


def expected(data: np.ndarray, **_: object) -> dict[str, np.ndarray]:
    return {"result": np.cov(data, rowvar=False)}
