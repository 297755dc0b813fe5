"""TabNet, trained so that it learns from a hundred rows as well as from many.

The network is pytorch-tabnet's. Its own training loop drops a partial batch, and so learns nothing
from few rows, and it counts in epochs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_tabnet.tab_network import TabNetNoEmbeddings

from hwsweep.learn.scaling import Scaled, within_classes

_BATCH = 128
_LEARNING_RATE = 0.04
# Of each column's deviation within the classes.
_NOISE = 0.3
# Training ends early once the loss stays below this for so many steps.
_LEARNT, _CALM_STEPS = 0.05, 5
_CALIBRATION_ROWS, _ROWS_AT_ONCE = 1024, 4096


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


class _Adam:
    """torch.optim imports torch's compiler, which takes longer than most fits here."""

    def __init__(self, parameters: list[Any]) -> None:
        self._parameters, self._steps = parameters, 0
        self._values = torch.nn.utils.parameters_to_vector(parameters).detach()
        # The parameters become views of one vector, so that a step is a few operations.
        torch.nn.utils.vector_to_parameters(self._values, parameters)
        self._mean, self._square = torch.zeros(2, len(self._values))

    def step(self, loss: Any, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        gradient = torch.cat([each.ravel() for each in gradients])
        gradient /= max(1, gradient.norm())
        self._steps += 1
        mean = self._mean.lerp_(gradient, 0.1) / (1 - 0.9**self._steps)
        square = self._square.lerp_(gradient**2, 0.001) / (1 - 0.999**self._steps)
        self._values -= rate * mean / (square.sqrt() + 1e-8)


class _Batches:
    """Rows with every class equally likely, each moved as some other row deviates from its class.

    Sizes move all regions in like directions. On the bare rows, the network's attention settles on
    any counter that tells the known sizes apart, and fails on the next size.
    """

    def __init__(self, rows: Scaled, classes: NDArray[np.intp]) -> None:
        self._rows, self._classes = torch.tensor(rows), torch.tensor(classes)
        self._deviations = torch.from_numpy(within_classes(rows, classes))
        self._noise = _NOISE * self._deviations.std(dim=0)
        self._shares = torch.from_numpy(1 / np.bincount(classes)[classes])

    def draw(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        drawn = torch.multinomial(self._shares, count, replacement=True)
        moves = self._deviations[torch.randint(len(self._rows), (count,))] * torch.randn(count, 1)
        noise = self._noise * torch.randn(moves.shape)
        return self._rows[drawn] + moves + noise, self._classes[drawn]


class TabNet:
    # Each column's least and greatest in training. A pickle of 0.1.0 has none.
    _range: tuple[Any, Any] = (-np.inf, np.inf)

    def __init__(self, seed: int, steps: int) -> None:
        self._seed, self._steps = seed, steps

    def fit(self, rows: Scaled, classes: NDArray[np.intp]) -> Self:
        steps, batches = self._steps, _Batches(rows, classes)
        self._range = rows.min(axis=0), rows.max(axis=0)
        with _repeatable():
            torch.manual_seed(self._seed)
            self._network = _network(rows.shape[1], int(classes.max()) + 1)
            optimiser, calm = _Adam(list(self._network.parameters())), 0
            for step in range(steps):
                batch, truth = batches.draw(_BATCH)
                loss = torch.nn.functional.cross_entropy(self._network(batch)[0], truth)
                rate = _LEARNING_RATE * (1 + np.cos(np.pi * step / steps)) / 2
                optimiser.step(loss, rate)
                calm = calm + 1 if loss < _LEARNT else 0
                if calm == _CALM_STEPS:
                    break
            # With a momentum of 1, this one large batch sets the batch norms' statistics.
            with torch.no_grad():
                self._network(batches.draw(_CALIBRATION_ROWS)[0])
        self._network.eval()
        return self

    def predict_proba(self, rows: Scaled) -> NDArray[np.float32]:
        with _repeatable(), torch.no_grad():
            # One counter far outside its range would draw all the attention.
            pieces = torch.from_numpy(rows.clip(*self._range)).split(_ROWS_AT_ONCE)
            logits = torch.cat([self._network(piece)[0] for piece in pieces])
            return np.asarray(logits.softmax(dim=1))


def _network(features: int, classes: int) -> Any:
    network = TabNetNoEmbeddings(
        features,
        classes,
        n_d=32,
        n_a=16,
        n_steps=1,
        n_independent=0,
        n_shared=1,
        virtual_batch_size=_ROWS_AT_ONCE,
        momentum=1,
        mask_type="entmax",
        group_attention_matrix=torch.eye(features),
    )
    network.initial_bn.momentum = 1
    return network
