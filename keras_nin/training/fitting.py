"""Turns a job into a compiled learner, and runs its epochs."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.folding import folded
from keras_nin.graph.fourier import fourier_copy
from keras_nin.graph.inspection import blueprint_of, walk
from keras_nin.graph.pointwise import use_products
from keras_nin.graph.rebuild import rebuild
from keras_nin.graph.steps import Graph
from keras_nin.layers.base import Layer
from keras_nin.training.callbacks import Validate
from keras_nin.training.distillation import with_hints
from keras_nin.training.enrichment import enrich
from keras_nin.training.finishing import finish
from keras_nin.training.job import Job
from keras_nin.training.learner import Learner
from keras_nin.training.loop import run_epochs
from keras_nin.training.optimizers import make_optimizer
from keras_nin.training.pipeline import Pipeline
from keras_nin.training.seeding import seeded
from keras_nin.training.start import learnt_order
from keras_nin.training.team import Team


def make_learner(job: Job, strategy: tf.distribute.Strategy) -> Learner:
    """The network to train, rich and in the plan's precision, with its optimiser."""
    recipe = job.plan.recipe
    replicas = strategy.num_replicas_in_sync
    if job.plan.batch_size % replicas:
        raise ValueError(f"batch_size={job.plan.batch_size} must be a multiple of the {replicas} replicas.")
    kind = Backbone(job.start).output_kind
    with seeded(recipe.seed):
        network = _with_frozen_start(job.start, recipe.frozen)
        if recipe.rich:
            network = enrich(network, job.plain_sample(500_000), keep_weights=not job.fresh)
        teacher = job.teacher and folded(job.teacher)
        with strategy.scope():
            network = _for_training(network, job)
            _drop_built_in_decay(network)
            learner = Learner(
                network, kind, recipe, teacher and _as_teacher(teacher, job), lambda: finish(job, network).model
            )
    compile_learner(learner, job, strategy)
    return learner


def _with_frozen_start(network: keras.Model, count: int) -> keras.Model:
    """Its first layers with weights then need no backward pass and no batch norm."""
    if not count:
        return network
    weighted = [step.operation for step in Graph(network).steps if getattr(step.operation, "weights", None)]
    if count >= len(weighted):
        raise ValueError(f"{network.name} has only {len(weighted)} layers with weights. Received: frozen={count}")
    return rebuild(network, lambda layer: {"trainable": False} if layer in weighted[:count] else {})


def compile_learner(learner: Learner, job: Job, strategy: tf.distribute.Strategy) -> None:
    with strategy.scope():
        optimizer = make_optimizer(job.plan.recipe, job.plan.steps, learner.head, job.plan.precision)
        if job.plan.precision == "mixed_float16":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        # XLA is several times slower on a CPU, and has crashed with several replicas.
        learner.compile(optimizer, jit_compile=False, auto_scale_loss=False)
        optimizer.build(learner.network.trainable_weights)


def _for_training(network: keras.Model, job: Job) -> keras.Model:
    """A copy that takes every size that the run shows."""
    plan = job.plan
    shape = (None, None, job.image_shape[-1]) if plan.recipe.small_share else job.image_shape
    batch_shape = (plan.batch_size, *job.image_shape)
    faster = fourier_copy(network, batch_shape, plan.precision, shape) if plan.fourier else None
    copy = faster or rebuild(network, precision=plan.precision, input_shape=shape)
    if plan.precision == "float32" and not tf.config.get_visible_devices("GPU"):
        use_products(copy)
    return copy


def _drop_built_in_decay(network: keras.Model) -> None:
    """The constructors' `weight_decay` is for the user's own `fit`. Here the recipe's takes its place."""
    if blueprint_of(network).get("options", {}).get("weight_decay"):
        for layer in walk(network):
            for variable in layer.weights if isinstance(layer, Layer) else ():
                variable.regularizer = None


def _as_teacher(model: keras.Model, job: Job) -> keras.Model:
    dataset = job.data.dataset
    positions = {name: position for position, name in enumerate(learnt_order(model, dataset))}
    columns = [positions[name] for name in dataset.class_names]
    return with_hints(_for_training(model, job), Backbone(model).output_kind, columns)


def fit(
    job: Job, learner: Learner, team: Team, callbacks: Sequence[keras.callbacks.Callback], first_epoch: int = 0
) -> None:
    validation = job.data.validation
    # It comes first, so that the other callbacks see its figures.
    validate = [Validate(validation, job.plain_sample(500_000, fewest=128), job.plan.precision)] if validation else []
    batches = Pipeline(job.data.source, job.image_shape[:2], job.plan, team.place).dataset(first_epoch)
    run_epochs(learner, batches, job.plan, team, [*validate, *callbacks], first_epoch)
