"""TabNet, set up to learn from a hundred rows as well as from many."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_tabnet.tab_model import TabNetClassifier

_BATCH = 256
_EPOCHS = 10
_PASSES = 20
_FEWEST_STEPS, _MOST_STEPS = 300, 2000


@contextmanager
def _repeatable() -> Iterator[None]:
    """One thread, as sums then have one order; and the caller's random state is left alone."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)


class TabNet:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def fit(self, rows: NDArray[np.float32], classes: NDArray[np.intp]) -> Self:
        # TabNet drops a partial batch, and so learns nothing from few rows. An epoch here is a
        # fixed number of full batches, drawn with every class equally likely.
        steps = int(np.clip(_PASSES * len(rows) / _BATCH, _FEWEST_STEPS, _MOST_STEPS))
        epoch_rows = max(len(rows), steps // _EPOCHS * _BATCH)
        epochs = max(1, round(steps * _BATCH / epoch_rows))
        repeated = np.resize(np.arange(len(rows)), epoch_rows)
        with _repeatable(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No early stopping")
            self._network = TabNetClassifier(
                n_d=16,
                n_a=16,
                n_steps=2,
                n_independent=1,
                n_shared=1,
                mask_type="entmax",
                # The default of 0.02 leaves batch statistics far behind after so few steps.
                momentum=0.2,
                scheduler_fn=torch.optim.lr_scheduler.CosineAnnealingLR,
                scheduler_params={"T_max": epochs},
                seed=self._seed,
                device_name="cpu",
                verbose=0,
            )
            self._network.fit(
                rows[repeated],
                classes[repeated],
                weights=1,
                max_epochs=epochs,
                batch_size=_BATCH,
                virtual_batch_size=_BATCH,
                compute_importance=False,
            )
        return self

    def predict_proba(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        with _repeatable():
            return np.asarray(self._network.predict_proba(rows))
