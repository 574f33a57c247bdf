import numpy as np
import pytest
import scipy.ndimage
import tensorflow as tf
from conftest import pixels
from numpy.testing import assert_allclose, assert_array_equal

from keras_nin import preprocessing as p


def test_gcn_divides_by_the_l2_norm():
    x = pixels(3, 5, 5, 3)
    centred = x - x.mean((1, 2, 3), keepdims=True)
    expected = 55 * centred / np.sqrt((centred**2).sum((1, 2, 3), keepdims=True))
    assert_allclose(p.GlobalContrastNormalization()(x), expected, atol=1e-4)


def test_gcn_leaves_a_flat_image_at_zero():
    assert not p.GlobalContrastNormalization()(np.full((1, 31, 33, 3), 201.3)).numpy().any()


@pytest.mark.parametrize("centered", [False, True])
def test_lcn(centered):
    x = pixels(2, 12, 11, 3) / 255

    def blur(image):
        return scipy.ndimage.gaussian_filter(image, 2, mode="constant", radius=3, axes=(1, 2))

    norm = np.sqrt(blur((x - blur(x) if centered else x) ** 2))
    expected = (x - blur(x)) / np.maximum(norm, norm.mean((1, 2), keepdims=True))
    assert_allclose(p.LocalContrastNormalization(centered=centered)(x), expected, atol=1e-4)


@pytest.mark.parametrize("batch", [None, 1, 7])
def test_zca_is_the_symmetric_inverse_root_however_it_is_streamed(batch):
    x = pixels(60, 2, 3, 3)
    layer = p.ZCAWhitening()
    flat = x.reshape(60, -1) - x.reshape(60, -1).mean(0)
    layer.adapt(tf.data.Dataset.from_tensor_slices((x, np.zeros(60))).batch(batch) if batch else x)
    root = scipy.linalg.fractional_matrix_power(flat.T @ flat / 60 + 0.1 * np.eye(18), -0.5)
    assert_allclose(layer(x), (flat @ root).reshape(x.shape), atol=1e-3)


def test_pca_keeps_the_largest_components():
    x = pixels(200, 2, 2, 3) * np.arange(1, 13).reshape(2, 2, 3)
    layer = p.PCAWhitening(epsilon=0, components=4)
    layer.adapt(x)
    flat = x.reshape(200, -1) - x.reshape(200, -1).mean(0)
    assert_allclose(np.abs(layer(x)), np.abs(np.linalg.svd(flat)[0][:, :4]) * 200**0.5, atol=1e-3)


def test_whitening_refuses_large_images_at_once():
    with pytest.raises(ValueError, match="at most 12,288"):
        p.ZCAWhitening().adapt(pixels(2, 224, 224, 3))


def test_colour_jitter_has_the_papers_covariance():
    x = pixels(4000, 2, 2, 1) * np.array([1, 0.8, 0.3]) + pixels(4000, 2, 2, 3, seed=1) * 0.1
    layer = p.PCAColorJitter(seed=0)
    layer.adapt(x)
    offsets = (layer(x, training=True).numpy() - x) / 255
    colours = np.cov(x.reshape(-1, 3).T / 255)
    assert np.ptp(offsets, axis=(1, 2)).max() < 1e-6
    assert_allclose(np.cov(offsets[:, 0, 0].T), 0.01 * colours @ colours, rtol=0.1)
    assert_allclose(layer(x), x, rtol=1e-6)


def test_ten_crop():
    x = pixels(2, 8, 10, 3)
    five = [x[:, :4, :6], x[:, :4, 4:], x[:, 4:, :6], x[:, 4:, 4:], x[:, 2:6, 2:8]]
    assert_array_equal(p.TenCrop(4, 6)(x), np.stack([*five, *(crop[:, :, ::-1] for crop in five)], 1))


@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (0, 255), (110, 30), (200, 120), (40, 90)])
def test_any_ink_on_any_paper_becomes_white_on_black(paper, ink):
    digit = np.pad(pixels(1, 6, 6, 1) / 255, ((0, 0), (2, 2), (2, 2), (0, 0)))
    digit /= digit.max()
    assert_allclose(p.LightOnDark()(paper + (ink - paper) * digit), 255 * digit, atol=0.01)


@pytest.mark.parametrize("name", p.__all__)
def test_layers_map_over_single_images_and_batches(name):
    x = pixels(4, 8, 8, 3)
    layer = getattr(p, name)(*[6][: name == "TenCrop"])
    if hasattr(layer, "adapt"):
        layer.adapt(x)
    images = tf.data.Dataset.from_tensor_slices(x)
    for mapped in (images.map(layer).batch(4), images.batch(4).map(layer)):
        assert_allclose(next(iter(mapped)), layer(x), atol=1e-2)
