import numpy as np
import pytest
import torch
from sklearn.decomposition import FastICA as ScikitICA

from custom_networks import FastICA, FastICAd
from custom_networks.ica.sources import fast_ica, whiten
from data_prep.readers import read_cine


def mixtures(seed):
    random, time = np.random.default_rng(seed), np.linspace(0, 8, 600)
    sources = np.stack([np.sin(7 * time), np.sign(np.sin(11.3 * time)), random.laplace(size=len(time))])
    return sources, random.normal(size=(8, 3)) @ sources + random.normal(size=(8, 1))


def best_correlations(found, expected):
    return np.abs(np.corrcoef(found, expected)[: len(found), len(found) :]).max(0)


def test_a_batch_of_mixtures_gives_the_true_sources_and_scikit_learns():
    cases = [mixtures(seed) for seed in range(4)]
    batch = fast_ica(torch.tensor(np.stack([mixed for _, mixed in cases])).float(), 3).numpy()
    for found, (sources, mixed) in zip(batch, cases, strict=True):
        scikit = ScikitICA(3, whiten="unit-variance", random_state=0, tol=1e-6).fit_transform(mixed.T).T
        assert best_correlations(found, sources).min() > 0.98
        assert best_correlations(found, scikit).min() > 0.999


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
def test_whitening_gives_white_sources_of_the_principal_subspace(seed, scale):
    torch.manual_seed(seed)
    signals = scale * (torch.randn(2, 300, 20) * 0.6 ** torch.arange(20)) @ torch.linalg.qr(torch.randn(20, 20)).Q
    sources, centred = whiten(signals, 3), signals - signals.mean(2, keepdim=True)
    torch.testing.assert_close(sources @ sources.mT / 20, torch.eye(3).expand(2, 3, 3), atol=1e-4, rtol=0)
    torch.testing.assert_close(sources.mean(2), torch.zeros(2, 3), atol=1e-4, rtol=0)
    kept = (centred @ sources.mT).square().sum((1, 2)) / 20
    torch.testing.assert_close(kept, torch.linalg.svdvals(centred)[:, :3].square().sum(1), rtol=0.01, atol=0)


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("length", [1, 5, 7])
def test_the_inverse_is_exact_with_a_full_basis(rotate, length):
    image = torch.rand(1, 16, 24, length, generator=torch.Generator().manual_seed(0))
    transform = FastICA(patch_sizes=[2], components=19, motion_gain=1, rotate=rotate)
    torch.testing.assert_close(transform.inverse(transform(image.numpy())), image, atol=2e-3, rtol=0)


@pytest.mark.parametrize("temporal", [False, True])
def test_the_residual_term_is_what_the_inverse_leaves_out(temporal):
    image = torch.rand(2, 1, 16, 16, 5, generator=torch.Generator().manual_seed(0))
    transform = FastICAd("image", patch_sizes=[4], components=3, temporal_sources=temporal)
    decomposed = transform({"image": image})
    restored = transform.inverse(decomposed)
    error = (restored["image"] - image).square().reshape(2, 4, 4, 4, 4, 5).mean((2, 4, 5))
    assert set(restored) == {"image"}
    torch.testing.assert_close(error, decomposed["image_forms"][0].coefficients[:, 0, -1, 0], atol=1e-5, rtol=0)


def test_the_gain_keeps_the_motion_that_plain_ica_drops(real_data):
    cine = read_cine(real_data("sunnybrook") / "SCD0000101")
    image = torch.tensor(cine.pixels[None, :, :, 6, :5], dtype=torch.float32)

    def motion_kept(gain):
        transform = FastICA(patch_sizes=[2], motion_gain=gain)
        return 1 - (transform.inverse(transform(image)) - image).var(3).sum() / image.var(3).sum()

    assert motion_kept(1) < 0.2 < 0.6 < motion_kept(6)


@pytest.mark.parametrize("length", [1, 5, 7])
def test_all_temporal_sources_restore_each_patchs_mean_in_every_frame(length):
    image = torch.rand(2, 1, 16, 24, length, generator=torch.Generator().manual_seed(0))
    transform = FastICA(patch_sizes=[4], components=4, temporal_sources=True)
    means = image.reshape(2, 1, 4, 4, 6, 4, length).mean((3, 5), keepdim=True)
    expected = means.expand(-1, -1, -1, 4, -1, 4, -1).reshape(image.shape)
    torch.testing.assert_close(transform.inverse(transform(image)), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e4])
def test_a_still_has_no_loadings_on_temporal_sources(scale):
    still = scale * (3 + torch.rand(1, 16, 16, 1, generator=torch.Generator().manual_seed(0)))
    for coefficients, _ in FastICA(span=10, temporal_sources=True)(still):
        assert coefficients[:, 1:-1].abs().max() < 1e-4 * scale


@pytest.mark.parametrize(("components", "message"), [(5, "from 1 to 4"), ((2, 3), "one number")])
def test_temporal_sources_are_fewer_than_the_frames_and_shared(components, message):
    with pytest.raises(ValueError, match=message):
        FastICA(components=components, temporal_sources=True)


@pytest.mark.parametrize("temporal", [False, True])
@pytest.mark.parametrize("rotate", [False, True])
def test_a_blank_image_gives_finite_forms(rotate, temporal):
    forms = FastICA(rotate=rotate, temporal_sources=temporal)(torch.zeros(1, 16, 16, 3))
    assert all(tensor.isfinite().all() for scale in forms for tensor in scale)
