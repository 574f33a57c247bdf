"""What is wrong with some labelled pictures, and with a model of them."""

from collections.abc import Sequence

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.opening import open_predictor
from keras_nin.models.loading import ModelLike
from keras_nin_lite.files import PathLike
from keras_nin_lite.reviewing import review as reviewing


def review(
    model: ModelLike,
    data: DataLike,
    out: PathLike | None = None,
    overwrite: bool = False,
    class_names: Sequence[str] | None = None,
) -> reviewing.Review:
    """Find doubtful labels, copies and the surest mistakes in every split, and show them on one offline page.

    Args:
        model: as for `predict`. It must have the data's classes.
        data: what `load_dataset` takes.
        out: the `.html` file. `None` writes none.
        overwrite: replace an existing file.
        class_names: for a model that carries none.

    Returns:
        A list of dicts with `file`, `split`, `label` and `finding`, which is `"label"`, `"duplicate"` or `"mistake"`.
        The surest of each kind come first. The list's `small_classes` counts the classes with too few pictures.

    Example:
        >>> findings = keras_nin.review("runs/flowers", "flowers", "review.html")  # doctest: +SKIP
    """
    if out is not None:
        reviewing.check_page(out, overwrite)
    return reviewing.review(open_predictor(model).named(class_names), load_dataset(data), out, overwrite)
