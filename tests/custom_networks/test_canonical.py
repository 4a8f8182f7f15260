import pytest
import torch
from torch.nn import functional

from custom_networks.blocks.canonical import (
    CanonicalForm,
    StatisticalBatchNorm,
    StatisticalConv,
    logistic_relu,
    shared_variance,
    statistical_max,
    statistical_max_pool,
    statistical_relu,
)

DRAWS = 100_000


@pytest.fixture(autouse=True, params=range(3))
def seeded(request):
    torch.manual_seed(request.param)


@pytest.fixture
def sources(seeded):
    return torch.randn(2, DRAWS, 1, 1, 1)


def random_form(channels=2, size=2):
    shape = (1, channels, size, size)
    return CanonicalForm(torch.randn(shape), [0.6 * torch.randn(shape) for _ in range(2)], torch.rand(shape))


def draw(form, sources):
    noise = torch.randn(DRAWS, *form.mean.shape[1:]) * form.residual_variance.sqrt()
    return form.mean + sum(a * x for a, x in zip(form.loadings, sources, strict=True)) + noise


def assert_describes(form, samples, sources, tolerance=0.03):
    def close(measured, stated):
        torch.testing.assert_close(measured, stated[0].detach(), atol=tolerance, rtol=tolerance)

    close(samples.mean(0), form.mean)
    close(samples.var(0), shared_variance(form.loadings) + form.residual_variance)
    for loading, source in zip(form.loadings, sources, strict=True):
        close(((samples - samples.mean(0)) * source).mean(0), loading)


@torch.no_grad()
def test_convolution_agrees_with_sampling(sources):
    layer, form = StatisticalConv(2, 3), random_form(size=3)
    assert_describes(layer(form), layer.conv(draw(form, sources)), sources)


def test_relu_agrees_with_sampling(sources):
    form = random_form()
    assert_describes(statistical_relu(form), draw(form, sources).relu(), sources)


def test_the_cheap_relu_is_close_to_the_exact_one():
    form = random_form(size=8)
    cheap, exact = logistic_relu(form), statistical_relu(form)
    spread = (shared_variance(form.loadings) + form.residual_variance).sqrt()
    assert ((cheap.mean - exact.mean).abs() < 0.02 * spread).all()
    for found, expected, loading in zip(cheap.loadings, exact.loadings, form.loadings, strict=True):
        assert ((found - expected).abs() <= 0.01 * loading.abs()).all()
    assert ((cheap.residual_variance - exact.residual_variance).abs() < 0.25 * spread**2).all()


def test_max_agrees_with_sampling(sources):
    a, b = random_form(), random_form()
    assert_describes(statistical_max(a, b), torch.maximum(draw(a, sources), draw(b, sources)), sources)


def test_pooling_is_close_to_sampling_although_a_max_is_not_gaussian(sources):
    form = random_form()
    assert_describes(statistical_max_pool(form), functional.max_pool2d(draw(form, sources), 2), sources, tolerance=0.1)


@torch.no_grad()
def test_batch_norm_agrees_with_batch_norm_of_samples(sources):
    layer, form = StatisticalBatchNorm(2, momentum=1.0), random_form()
    layer.weight.uniform_(0.5, 2)
    layer.bias.normal_()
    samples = functional.batch_norm(draw(form, sources), None, None, layer.weight, layer.bias, training=True)
    assert_describes(layer(form), samples, sources)
    assert_describes(layer.eval()(form), samples, sources)


def test_max_of_two_independent_standard_normals():
    form = CanonicalForm(torch.zeros(1), [torch.zeros(1)], torch.ones(1))
    result = statistical_max(form, form)
    assert result.mean.item() == pytest.approx(0.5642, abs=1e-4)
    assert result.residual_variance.item() == pytest.approx(0.6817, abs=1e-4)


@pytest.mark.parametrize("relu", [statistical_relu, logistic_relu])
def test_a_form_without_variance_gives_plain_relu_and_finite_gradients(relu):
    mean = torch.tensor([-2.0, 0.0, 3.0], requires_grad=True)
    result = relu(CanonicalForm(mean, [torch.zeros(3)], torch.zeros(3)))
    (result.mean + result.residual_variance).sum().backward()
    torch.testing.assert_close(result.mean, mean.relu(), atol=1e-3, rtol=0)
    assert mean.grad.isfinite().all()
