import errno
import shutil

import numpy as np
import pytest
from conftest import TINY, flat, interrupted_after_an_epoch, real_dataset

import keras_nin
from keras_nin.data import splitting
from keras_nin.data.splitting import split_for_training
from keras_nin.training.pipeline import Pipeline
from keras_nin.training.plan import make_plan
from keras_nin.training.team import Place
from keras_nin_lite.data.stores import DecodedStore
from keras_nin_lite.files import read_json
from keras_nin_lite.pictures.frame import Frame

FRAME = Frame((16, 16))


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr(splitting, "MOST_DECODED_BYTES", 1000)
    monkeypatch.setattr(DecodedStore, "append", lambda self, images: pytest.fail("decoded into a file"))


def first_batch(data, place):
    plan = make_plan(keras_nin.Recipe(batch_size=8, zoom=0.2, lighting=0.2, cutout=4, mirror=True), data)
    return next(iter(Pipeline(data.source, (16, 16), plan, place).dataset()))[0].numpy()


def test_streaming_gives_the_decoded_pictures_and_each_machine_its_share(folder):
    dataset = keras_nin.load_dataset(folder).in_order(["red", "green", "blue"])
    decoded, streamed = (split_for_training(dataset, FRAME, find_copies=False, stream=x) for x in (False, True))
    assert np.array_equal(streamed.validation.images(), decoded.validation.images())
    assert np.array_equal(streamed.train.labels, decoded.train.labels)
    shares = [first_batch(streamed, Place(index, 2)) for index in (0, 1)]
    assert np.array_equal(np.concatenate(shares), first_batch(decoded, Place()))


def test_tfds_streams_from_its_own_shards():
    dataset = real_dataset("mnist")
    data = split_for_training(dataset, Frame((28, 28), 1), stream=True)
    whole = dataset.split("train", Frame((28, 28), 1))
    own = dict(zip(map(bytes, whole.images()), whole.labels, strict=True))
    some = data.train.sample(50)
    assert [own[bytes(image)] for image in some.images()] == some.labels.tolist()


def test_a_streamed_run_goes_on_exactly_past_a_damaged_picture(folder, tmp_path, streaming, capsys):
    data = shutil.copytree(folder / "train", tmp_path / "data")
    (data / "red/3.png").write_bytes(b"damaged")
    with interrupted_after_an_epoch():
        keras_nin.train("nin", data, tmp_path / "run", **TINY)
    assert capsys.readouterr().err.count("red/3.png") == 1
    resumed = keras_nin.train("nin", data, tmp_path / "run", **TINY)
    assert np.array_equal(flat(resumed), flat(keras_nin.train("nin", data, **TINY)))
    assert read_json(tmp_path / "run/run.json")["data"].startswith("108 files")


def test_the_same_file_is_not_on_both_sides(folder, tmp_path):
    shutil.copytree(folder / "train", tmp_path / "train")
    shutil.copytree(folder / "test", tmp_path / "val")
    shutil.copy(tmp_path / "train/red/0.png", tmp_path / "val/red/copy.png")
    assert len(split_for_training(keras_nin.load_dataset(tmp_path), FRAME, stream=True).validation) == 30


def test_a_full_disk_is_named_and_loses_no_run(folder, tmp_path, monkeypatch):
    save = np.savez
    saved = []

    def fills_up(path, *arrays, **named):
        if saved:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        saved.append(save(path, *arrays, **named))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"The disk that holds {tmp_path} is full"):
        patch.setattr(np, "savez", fills_up)
        keras_nin.train("nin", folder, tmp_path, **TINY)
    assert np.array_equal(
        flat(keras_nin.train("nin", folder, tmp_path, **TINY)), flat(keras_nin.train("nin", folder, **TINY))
    )
