"""Which devices to train on, and in what precision."""

import platform
import re
from pathlib import Path

import tensorflow as tf

from keras_nin_lite.checks import check_count
from keras_nin_lite.files import Json
from keras_nin_lite.machine import usable_cores


def make_strategy(replicas: int | None = None) -> tf.distribute.Strategy:
    """Mirror over all the GPUs or the first `replicas` of them. With no GPU, `replicas` are logical CPU devices."""
    if tf.distribute.has_strategy():
        raise ValueError("The trainer makes its own strategy, so call it outside any scope and pass `replicas`.")
    gpus = len(tf.config.get_visible_devices("GPU"))
    replicas = max(gpus, 1) if replicas is None else replicas
    check_count("replicas", replicas)
    if replicas == 1:
        return tf.distribute.get_strategy()
    if gpus:
        if replicas > gpus:
            raise ValueError(f"replicas={replicas} is more than the {gpus} visible GPUs.")
        return tf.distribute.MirroredStrategy([f"GPU:{index}" for index in range(replicas)])
    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or ()) < replicas:
        try:
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * replicas)
        except RuntimeError:
            raise ValueError(
                f"TensorFlow can split the CPU into {replicas} devices only before its first operation. Train before "
                "building any model, or call `tf.config.set_logical_device_configuration` at the program's start."
            ) from None
    devices = [f"CPU:{index}" for index in range(replicas)]
    return tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def _gpu_details() -> list[Json]:
    return [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.get_visible_devices("GPU")]


def best_precision() -> str:
    """Half precision where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    if gpus := _gpu_details():
        generation = min(gpu.get("compute_capability", (0, 0))[0] for gpu in gpus)
        return "mixed_bfloat16" if generation >= 8 else "mixed_float16" if generation == 7 else "float32"
    return "mixed_bfloat16" if "avx512_bf16" in _cpu_info() else "float32"


def usable_precision(asked: str) -> str:
    """The precision that a run trains in: `asked`, unless that would give wrong gradients here."""
    if asked == "auto":
        asked = best_precision()
    return asked if asked == "float32" or _sums_in_float32(asked.removeprefix("mixed_")) else "float32"


def _sums_in_float32(dtype: str) -> bool:
    """A processor without instructions for a half-precision type gets kernels that also sum in it.

    Such a sum stalls once it dwarfs its terms, so a kernel's gradient over a real batch is far too small.
    """
    terms = 64 * 32 * 32
    ones = tf.ones((64, 32, 32, 8), dtype)
    gradient = tf.raw_ops.Conv2DBackpropFilter(
        input=ones, filter_sizes=(1, 1, 8, 8), out_backprop=ones / 10, strides=(1, 1, 1, 1), padding="SAME"
    )
    return abs(float(tf.reduce_min(gradient)) / (terms / 10) - 1) < 0.01


def gains_from_fourier(precision: str) -> bool:
    """Matrix units make the ordinary convolution too cheap to beat, and the transform's sums overflow float16."""
    matrix_units = _gpu_details() or (precision == "mixed_bfloat16" and "amx_bf16" in _cpu_info())
    return not matrix_units and precision != "mixed_float16"


def describe_hardware() -> str:
    if gpus := _gpu_details():
        return ", ".join(gpu.get("device_name", "GPU") for gpu in gpus)
    names = re.findall(r"model name\s*: (.*)", _cpu_info())
    if not names:
        return platform.processor()
    cores = usable_cores()
    return f"{cores} core{'s' * (cores > 1)} of {names[0]}"
