"""Muon (Jordan et al. 2024) for convolution kernels. Keras's own sends every kernel that is not 2-D to AdamW."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_nin.layers.types import Tensor

# Adam's rates, as shares of Muon's. A dense kernel's also falls with its fan-in, beyond this many inputs.
OFFSET_RATE = 1 / 4
DENSE_RATE = 1 / 8
DENSE_INPUTS = 256
STEPS = 4


def orthogonalize(matrix: Tensor, dtype: str = "float32") -> Tensor:
    """Bring the singular values near 1 with a few Newton-Schulz steps."""
    wide = matrix.shape[0] < matrix.shape[1]
    x = ops.cast(matrix * ops.rsqrt(ops.sum(matrix * matrix) + 1e-24), dtype)
    x = ops.transpose(x) if wide else x
    identity = ops.eye(x.shape[1], dtype=dtype)

    def factor(gram: Tensor) -> Tensor:
        return 3.4445 * identity - 4.775 * gram + 2.0315 * ops.matmul(gram, gram)

    if dtype == "float32" and x.shape[0] > 2 * x.shape[1]:
        # The same steps on the small square matrix alone. Half precision would lose its small eigenvalues.
        gram = ops.matmul(ops.transpose(x), x)
        step = product = factor(gram)
        for _ in range(STEPS - 1):
            gram = ops.matmul(ops.matmul(step, gram), step)
            step = factor(gram)
            product = ops.matmul(product, step)
        x = ops.matmul(x, product)
    else:
        for _ in range(STEPS):
            x = ops.matmul(x, factor(ops.matmul(ops.transpose(x), x)))
    return ops.cast(ops.transpose(x) if wide else x, matrix.dtype)


class Muon(keras.optimizers.Optimizer):
    """Orthogonalised momentum on convolution kernels, and Adam on the rest and on the variables in `head`.

    Under batch norm only a kernel's direction matters, and decay sets its length, which sets how far a step turns it.
    The decay here falls with the rate (`rate * decay * rate / peak_rate`), so the length stays level and the turns
    anneal as the schedule says. With plain decay the kernels shrink as the rate falls, and undo much of the annealing.
    """

    def __init__(
        self,
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule,
        peak_rate: float,
        momentum: float = 0.7,
        kernel_decay: float = 0.0,
        head: Sequence[keras.Variable] = (),
        head_rate: float = 1.0,
        iteration_dtype: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.peak_rate = peak_rate
        self.momentum = momentum
        self.kernel_decay = kernel_decay
        self.head_rate = head_rate
        self.iteration_dtype = iteration_dtype
        self._head = {id(variable) for variable in head}

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._adam_rates = [self._adam_rate(variable) for variable in variables]
        self._means = self.add_optimizer_variables(variables, "momentum")
        self._squares = [
            None if rate is None else self.add_variable_from_reference(variable, "velocity")
            for variable, rate in zip(variables, self._adam_rates, strict=True)
        ]

    def _adam_rate(self, variable: keras.Variable) -> float | None:
        """`None` for the variables that get Muon."""
        in_head = id(variable) in self._head
        is_kernel = variable.name == "kernel"
        if not in_head and variable.ndim == 4 and is_kernel:
            return None
        if not in_head and not is_kernel:
            return OFFSET_RATE
        fan_in = variable.shape[-2] if is_kernel else 1
        return DENSE_RATE * min(1, DENSE_INPUTS / fan_in) * (self.head_rate if in_head else 1)

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        rate = ops.cast(learning_rate, variable.dtype)
        adam_rate = self._adam_rates[index]
        mean = self._means[index]
        square = self._squares[index]
        if adam_rate is None:
            velocity = self.momentum * mean + gradient
            self.assign(mean, velocity)
            ahead = ops.reshape(gradient + self.momentum * velocity, (-1, variable.shape[-1]))
            step = ops.reshape(orthogonalize(ahead, self.iteration_dtype), variable.shape)
            self.assign(variable, variable * (1 - self.kernel_decay * rate * rate / self.peak_rate) - rate * step)
            return
        count = ops.cast(self.iterations + 1, variable.dtype)
        first = 0.9 * mean + 0.1 * gradient
        second = 0.99 * square + 0.01 * gradient * gradient
        self.assign(mean, first)
        self.assign(square, second)
        # Both bias corrections are kept to scalars: a pass over AlexNet's dense kernels costs as much as a convolution.
        root = ops.sqrt(1 - 0.99**count)
        size = adam_rate * rate * root / (1 - 0.9**count)
        self.assign_sub(variable, size * first / (ops.sqrt(second) + 1e-8 * root))
