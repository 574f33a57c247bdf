import os
import shutil

import numpy as np
import pytest
from conftest import write_pictures
from PIL import Image

import keras_nin
from keras_nin_lite.reviewing import page
from keras_nin_lite.reviewing.labels import second_opinion

HOSTILE = "<img src=x onerror=document.title='run'>$DATA<!--<script>"
NAMES = ["blue", "green", HOSTILE]


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """A green picture filed as blue, a copy across splits, and a small class whose name is markup."""
    root = tmp_path_factory.mktemp("flawed")
    write_pictures(root / "train", 35, seed=5)
    write_pictures(root / "test", 4, seed=6)
    (root / "train/green/0.png").rename(root / "train/blue/wrong.png")
    Image.open(root / "train/green/1.png").save(root / "test/green/copy.bmp")
    for number in range(10, 35):
        (root / f"train/red/{number}.png").unlink()
    for split in ("train", "test"):
        (root / split / "red").rename(root / split / HOSTILE)
    return root


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromium") or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "no-first-run", "disable-background-networking", "disable-component-update"]
    for flag in [*flags, "disable-quic", "disable-sync", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_each_finding_names_its_file(run, flawed):
    findings = keras_nin.review(run, flawed, class_names=NAMES)
    label, duplicate, mistake = (
        next(x for x in findings if x["finding"] == kind) for kind in ("label", "duplicate", "mistake")
    )
    assert (label["file"], label["label"], label["likelier"]) == (str(flawed / "train/blue/wrong.png"), "blue", "green")
    assert (mistake["file"], mistake["predicted"]) == (label["file"], "green")
    assert (duplicate["file"], duplicate["across_splits"]) == (str(flawed / "test/green/copy.bmp"), True)
    assert duplicate["copy_of"] == str(flawed / "train/green/1.png")
    assert findings.small_classes == {HOSTILE: 10} and len(findings) < 8


def test_the_command(run, folder, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = shutil.copytree(folder, tmp_path / "data")
    (data / "test/red/0.png").rename(data / "test/blue/wrong.png")
    status, findings, _ = cli("review", "--model", run, "--data", "data", "--json")
    assert (status, findings[0]["file"], findings[0]["finding"]) == (0, "data/test/blue/wrong.png", "label")
    assert "wrong.png is labelled blue, but more likely red" in cli("review", "--model", run, "--data", "data")[1]
    assert "review.html exists" in cli("review", "--model", run, "--data", "data")[2]


@pytest.mark.parametrize("seed", range(3))
def test_wrong_labels_are_found_even_when_each_has_copies(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=300)
    features = rng.standard_normal((300, 400), "float32") + np.repeat(np.eye(5, dtype="float32")[truth], 80, 1) / 2
    labels = np.where(np.arange(300) < 12, (truth + 1) % 5, truth)
    groups = np.repeat(np.arange(300), 3)
    opinions = second_opinion(features[groups], labels[groups], groups, 5)[::3]
    assert np.sum(np.argsort(opinions[np.arange(300), labels])[:24] < 12) >= 11


def test_a_class_of_one_picture_is_not_doubted():
    labels = np.array([0] * 9 + [2])
    opinions = second_opinion(np.random.default_rng(0).random((10, 4), "float32"), labels, np.arange(10), 3)
    assert opinions[-1].argmax() == 2 and np.isfinite(opinions).all()


def test_a_full_page_drops_pictures_and_keeps_names(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_BYTES", 30_000)
    keras_nin.review(run, folder, tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert len(text) < 30_000 + page.TEMPLATE.stat().st_size + 100 and text.count('.png"') == 150


def test_the_page_in_a_browser(run, flawed, tmp_path, browser):
    keras_nin.review(run, flawed, tmp_path / "r.html", class_names=NAMES)
    browser.get((tmp_path / "r.html").as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    assert browser.title.startswith("Review of") and browser.get_log("browser") == []
    assert [header.text for header in find("#matrix tbody th")] == NAMES and HOSTILE in find("#small")[0].text
    assert "wrong.png" in find("#labels figure")[0].text and "copy.bmp" in find("#copies figure")[0].text
    assert len(find("#mistakes figure:first-child img")) == 2

    find("#split option")[[option.text for option in find("#split option")].index("train")].click()
    find("#matrix button[title='blue, taken for green']")[0].click()
    assert "wrong.png" in find("#cell")[0].text
    find("#matrix button[title='green, taken for green']")[0].click()
    assert len(find("#cell figure")) == 24
    find("#cell .more")[0].click()
    assert len(find("#cell figure")) > 30
    assert browser.execute_script(
        "return [...document.images].every((x) => x.src.startsWith('data:') && x.naturalWidth)"
    )
