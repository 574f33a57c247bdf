"""The large teachers, and what is made from them. Their weights are downloaded once."""

import huggingface_hub
import numpy as np
import pytest
from conftest import COLOURS, ROOT, interrupted_after_an_epoch, write_pictures

import keras_nin
from keras_nin.graph.counting import count_macs
from keras_nin.transfer import dinov2, resnet
from keras_nin.transfer.downloads import HubFile
from keras_nin_lite.files import read_json


def fetched(*files):
    try:
        return [file.fetch() for file in files]
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def dinov2_folder():
    return fetched(dinov2.WEIGHTS)[0].parent


def test_dinov2_gives_the_reference_implementations_tokens(dinov2_folder):
    reference = np.load(ROOT / "tests/reference/dinov2.npz")
    [maps] = dinov2.load_dinov2(dinov2_folder, 56)(reference["image"][None]).numpy()
    np.testing.assert_allclose(maps[..., :384].reshape(16, 384), reference["tokens"][1:], atol=2e-3)
    np.testing.assert_allclose(maps[3, 1, 384:], reference["tokens"][0], atol=2e-3)


def test_a_head_on_dinov2_saves_explains_and_exports(dinov2_folder, folder, tmp_path, cli):
    out = tmp_path / "run"
    status, [report], _ = cli(
        "finetune", "--model", "dinov2", "--data", folder, "--out", out, "--image-size", 28, "--json"
    )
    assert status == 0 and report["accuracy"] > 0.9 and read_json(out / "result.json")["epochs"] == 0
    assert keras_nin.explain(out, folder / "test/red/0.png").label == "red"
    assert keras_nin.export(out, tmp_path / "m.onnx").difference < 1e-3


def test_a_small_model_trains_on_what_dinov2_labels_but_never_on_test_pictures(dinov2_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(dinov2, "DEFAULT_SIZE", 28)
    data, more = tmp_path / "data", write_pictures(tmp_path / "more", 20, seed=2)
    write_pictures(data / "train", 5)
    write_pictures(data / "test", 10, seed=1)
    write_pictures(more / "again", 10, seed=1)
    settings = {"teacher": "dinov2", "unlabelled": more, "epochs": 2, "image_size": 32, "verbose": False}
    assert keras_nin.finetune(data=data, out=tmp_path / "run", **settings).report["accuracy"] > 0.9
    assert 12 + 50 <= int(read_json(tmp_path / "run/run.json")["data"].split()[0]) <= 12 + 60
    with pytest.raises(ValueError, match="both or neither"):
        keras_nin.finetune(data=data, teacher="dinov2")


def test_no_network_and_a_wrong_file_are_named(tmp_path, monkeypatch):
    def offline(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(OSError, match=r"Cannot download nobody/nothing.*name that folder"):
        HubFile("nobody/nothing", "model.safetensors", "").fetch()
    (tmp_path / "model.safetensors").write_text("other")
    with pytest.raises(ValueError, match="is not facebook/dinov2-small's"):
        keras_nin.finetune(tmp_path, write_pictures(tmp_path / "data", 2))


def test_pretraining_resumes_and_lowers_its_loss(dinov2_folder, tmp_path):
    fetched(resnet.WEIGHTS, resnet.NAMES)
    assert (
        "cat"
        in keras_nin.predict(keras_nin.fold(resnet.load_resnet18(), (160, 160, 3)), keras_nin.SAMPLE_IMAGE)[0][0][0]
    )
    arguments = ([write_pictures(tmp_path / "data", 6, COLOURS)], [16], tmp_path / "run")
    settings = {"epochs": 3, "batch_size": 8, "learning_rate": 0.005, "precision": "float32", "verbose": False}
    with interrupted_after_an_epoch():
        keras_nin.pretrain(*arguments, **settings)
    model = keras_nin.pretrain(*arguments, **settings)
    first, _, last = read_json(tmp_path / "run/history.json")["loss"]
    assert last < first and model.output_shape == (None, 1000) and not list(tmp_path.glob("run/*.np?"))


def test_the_photos_network_is_within_its_budget_and_knows_a_feline():
    body = keras_nin.FastNIN(weights="photos", include_top=False)
    assert body.input_shape[1:3] == (128, 128) and body.count_params() <= 3.2e6 and count_macs(body) <= 300e6
    felines = keras_nin.list_weights("fastnin")[-1].class_names[281:294]  # ImageNet's, from tabby to cheetah.
    assert keras_nin.explain("fastnin:photos", keras_nin.SAMPLE_IMAGE).label in felines
