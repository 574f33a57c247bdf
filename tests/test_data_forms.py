"""The same pictures give the same dataset, however they are held."""

import gc
import io
import os
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import COLOURS, TINY, flat, pixels
from PIL import Image

import keras_nin
from keras_nin_lite.data import archives
from keras_nin_lite.pictures.frame import Frame

FRAME = Frame((16, 16))
NAMES = list(COLOURS)


@pytest.fixture(scope="module")
def root(tmp_path_factory, folder):
    """Eight pictures a class under photos/, all of one size, and each with a name of its own."""
    root = tmp_path_factory.mktemp("forms")
    for name in NAMES:
        (root / "photos" / name).mkdir(parents=True)
        for number in range(8):
            picture = Image.open(folder / f"train/{name}/{number}.png").resize((24, 24))
            picture.save(root / f"photos/{name}/{name[0]}{number + 2}.png")
    return root


def rows_of(root):
    files = keras_nin.load_dataset(root / "photos").files["train"]
    return [(Path(file).relative_to(root).as_posix(), Path(file).parent.name) for file in files]


def arrays_of(root):
    return np.stack([Image.open(root / file) for file, _ in rows_of(root)]), np.repeat([0, 1, 2], 8)


def content(data, **options):
    dataset = keras_nin.load_dataset(data, **options)
    return dataset.class_names, {name: dataset.split(name, FRAME).fingerprint() for name in dataset.readers}


def table(root, text, name="labels.csv", encoding="utf-8"):
    (root / name).write_bytes(text.encode(encoding))
    return root / name


def lines(root, header, row, end="\n"):
    def fields(number, path, label):
        return {"n": number, "path": path, "label": label, "name": Path(path).name, "stem": Path(path).stem}

    return end.join([header, *(row.format(**fields(n, *pair)) for n, pair in enumerate(rows_of(root)[::-1]))]) + end


def forms(root, scratch):
    images, labels = arrays_of(root)
    texts = np.array(NAMES)[labels]
    from_directory = {"image_size": (24, 24), "shuffle": False, "verbose": False}
    return {
        "zip": shutil.make_archive(scratch / "a", "zip", root, "photos"),
        "tar": shutil.make_archive(scratch / "a", "gztar", root / "photos"),
        "csv": table(root, lines(root, "file,label", "{path},{label}")),
        "arrays": (images, texts),
        "lists of floats": (list(images.astype("float32")), list(texts)),
        "one-hot": keras_nin.load_dataset((images, np.eye(3)[labels]), class_names=NAMES),
        "unbatched": tf.data.Dataset.from_tensor_slices((images, texts)),
        "dicts": tf.data.Dataset.from_tensor_slices({"image": images, "label": texts}).batch(5),
        "from a directory": keras.utils.image_dataset_from_directory(root / "photos", **from_directory),
    }


def test_every_form_gives_the_folders_classes_pixels_and_scores(root, run, tmp_path):
    expected = keras_nin.evaluate(run, root / "photos")
    for name, data in forms(root, tmp_path).items():
        assert content(data) == content(root / "photos"), name
        assert keras_nin.evaluate(run, data) == expected, name


def test_other_forms_train_the_same_model_and_calibrate_an_export(root, tmp_path):
    expected = keras_nin.train("nin", root / "photos", **TINY)
    for name in ("zip", "from a directory"):
        data = forms(root, tmp_path)[name]
        assert np.array_equal(flat(keras_nin.train("nin", data, tmp_path / name, **TINY)), flat(expected))
    assert keras_nin.export(expected, tmp_path / "m.onnx", int8=True, data=data).agreement > 0.8


def test_a_shuffled_dataset_is_the_same_every_time(root):
    def shuffled():
        return keras.utils.image_dataset_from_directory(root / "photos", label_mode="categorical", verbose=False)

    assert content(shuffled()) == content(shuffled())
    split = keras_nin.load_dataset(shuffled()).split("train", FRAME)
    assert np.array_equal(split.images()[:, 5:9, 5:9].mean((1, 2)).argmax(1), 2 - split.labels)


def test_numbers_stand_for_a_models_outputs(root, run):
    images, labels = arrays_of(root)
    report = keras_nin.evaluate(run, {"test": (images[8:], labels[8:, None])})
    assert list(report["per_class_accuracy"]) == NAMES[1:] and report["accuracy"] > 0.9
    with pytest.raises(ValueError, match="labels go up to 3"):
        keras_nin.evaluate(run, (images, labels + 1))


def test_one_dim_picture_does_not_set_the_range():
    images = np.stack([np.full((16, 16, 3), 0.6), np.full((16, 16, 3), 200.0)])
    assert keras_nin.load_dataset((images, [0, 1])).split("train", FRAME).images()[:, 0, 0, 0].tolist() == [1, 200]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: (x / 255, [0, 1]), "these are 0-1"),
        (lambda x: (x / 127.5 - 1, [0, 1]), "Pixels must be 0-255"),
        (lambda x: (x, [0]), "2 images, and the labels"),
        (lambda x: (x, [0, -1]), "whole numbers from 0"),
        (lambda x: (x, [0, np.nan]), "whole numbers from 0"),
        (lambda x: (x, np.array(["cat", np.nan], object)), "missing"),
        (lambda x: (x, [[1, 1], [0, 1]]), "one-hot"),
        (lambda x: (x.transpose(0, 3, 1, 2), [0, 1]), "channels last"),
        (lambda x: x, "must be a path"),
        (lambda x: ((x, [0, 1]), (x, [0, 1])), "a dict of the last two"),
        (lambda x: {"pictures": (x, [0, 1])}, "keys of `data`"),
        (lambda x: tf.data.Dataset.from_tensor_slices(x), r"must give \(image, label\)"),
        (lambda x: tf.data.Dataset.from_tensor_slices((x, [0, 1])).repeat(), "never ends"),
    ],
)
def test_what_is_unclear_in_memory_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        keras_nin.load_dataset(make(pixels(2, 8, 8, 3)))


TABLES = {
    "semicolons": ("Filename;Class", "{path};{label}", "\r\n"),
    "tabs, and the label first": ("LABEL\tImage Path", "{label}\t{path}"),
    "a byte-order mark": ("\ufeffimage,label", "{path},{label}"),
    "backslashes from another computer": ("path,label", "C:\\Users\\me\\photos\\{label}\\{name},{label}"),
    "Kaggle's ids": ("id,breed", "{stem},{label}"),
    "stray spaces and empty rows": ("\n file , label \n,", ' "{name}" , {label} \n,\n'),
    "a title": ("My pictures,,\nExported,4 May,\n,,\nid,photo,colour", "{n},{path},{label}"),
    "a separator line": ("sep=;\nfile;label", "{name};{label}"),
    "pandas' index": (",image_id,label", "{n},{stem},{label}"),
    "no header": ("", "{path},{label}"),
    "unknown headers": ("Foto,Farbe", "{name},{label}"),
    "a split": ("file,label,Set", "{name},{label},Training"),
    "Label Studio": (
        "annotation_id,annotator,choice,created_at,id,image,lead_time",
        '{n},1,"{label}","2024-05-04T10:00:00Z",{n},"/data/upload/3/0a1b2c3d-{name}",2.5',
    ),
    "Label Studio's local files": ("choice,id,image", "{label},{n},/data/local-files/?d=photos%2F{label}/{name}"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(root, name):
    assert content(table(root, lines(root, *TABLES[name]))) == content(root / "photos")


def test_letter_case_in_cells_does_not_matter(root):
    text = lines(root, "file,label", "{name},{label}").replace("r5.png,red", "R5.PNG,Red")
    assert content(table(root, text)) == content(root / "photos")


def test_whole_numbers_that_pandas_wrote_with_a_point(root):
    assert keras_nin.load_dataset(table(root, "id,label\nb5,10.0\nr5,2.0\nr6,2")).class_names == ["2", "10"]


def test_a_split_column_and_a_competitions_numbering(tmp_path):
    for number, split in enumerate(("train", "train", "test", "test")):
        (tmp_path / split).mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / f"{split}/00{number % 2}.png")
    own = {split: [str(tmp_path / f"{split}/00{number}.png") for number in (0, 1)] for split in ("train", "test")}
    assert keras_nin.load_dataset(table(tmp_path, "id,label\n0,a\n1,b", "train.csv")).files == {"train": own["train"]}
    text = "id,label,split\n000,a,train\n001,b,train\n000,a,test\n001,,test"
    assert keras_nin.load_dataset(table(tmp_path, text)).files == {"train": own["train"], "test": own["test"][:1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,colour,shade\nb5.png,blue,dark", "'colour', 'shade' with --label-column"),
        ("photo,mask,label\nb5.png,b6.png,blue", "'photo', 'mask' with --file-column"),
        ("file,label\nx.png,a\nb5.png,a\nphotos/red/b6.png,a", r"x.png \(line 2\); photos/red/b6.png \(line 4\)"),
        ("file,label\nb5.png,blue\nb6.png,", "Line 3 .* has no label"),
        ("file,label\nb5.png,blue\nb5,red", "Line 3 .* than line 2"),
        ("file,label\nb5.png,blue, dark", "Line 2 .* more cells"),
        ("file,label,split\nb5.png,blue,holdout", "the split 'holdout'"),
        ("file,label,split\nb5.png,blue,train\nr5.png,red,val", r"\['red'\], but not in its train"),
        ("file,label\n", "no rows"),
        ("file,label\nb5.png,#N/A", "Line 2 .* has no label"),
        ("file,split\nb5.png,train", "no label column"),
        ("b5.png\nb6.png", "needs a column of files and one of labels"),
        ("file,label\nb5.png,bl\xe5", "not in UTF-8"),
    ],
)
def test_a_table_that_is_unclear_names_the_cause(root, text, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        keras_nin.load_dataset(table(root, text, encoding="latin-1"))


def test_the_commands_choose_columns(root, run, cli):
    path = table(root, lines(root, "file,colour,shade", "{path},{label},dark"))
    status, [report], _ = cli("evaluate", "--model", run, "--data", path, "--label-column", "Colour", "--json")
    assert (status, report["images"]) == (0, 24)


def archive_of(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def test_an_archive_names_its_own_files_and_leaves_nothing(root, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    good = (root / "photos/red/r5.png").read_bytes()
    members = {"all\\Käfer\\1.png": good, "/all/b/2.png": good[:50], "__MACOSX/all/b/._2.png": b""}
    dataset = keras_nin.load_dataset(archive_of(tmp_path / "a.zip", members))
    assert dataset.class_names == ["Käfer", "b"]
    with pytest.raises(ValueError, match=r"Cannot read .*a\.zip/all/b/2\.png"):
        dataset.split("train", FRAME)
    del dataset
    gc.collect()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "temporary"]


def test_unsafe_archives_are_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="leads out of the archive"):
        keras_nin.load_dataset(archive_of(tmp_path / "a.zip", {"a/../../x.png": b""}))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("a/1.png")
        link.type = tarfile.SYMTYPE
        link.linkname = os.fspath(tmp_path / "a.zip")
        archive.addfile(link, io.BytesIO())
    with pytest.raises(ValueError, match="link to something outside"):
        keras_nin.load_dataset(tmp_path / "a.tar")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:40])
    with pytest.raises(ValueError, match="damaged"):
        keras_nin.load_dataset(tmp_path / "cut.zip")
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 1000)
    with pytest.raises(ValueError, match="over 200 times its size"):
        keras_nin.load_dataset(archive_of(tmp_path / "a.zip", {"a/1.png": bytes(10_000_000)}))
