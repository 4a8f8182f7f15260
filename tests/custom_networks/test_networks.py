from functools import partial

import pytest
import torch
from torch.nn import functional

from custom_networks import MEM, TAM, FastICA, MSUNet, TMEMUNet

NETWORKS = {
    "tmem": partial(TMEMUNet, channels=(4, 8, 8, 8, 8)),
    "tmem-replicate": partial(
        TMEMUNet, channels=(4, 8, 8, 8), temporal_levels=(1, 2), temporal_padding="replicate", patch_size=2
    ),
    "tmem-context": partial(TMEMUNet, channels=(4, 8, 8, 8), temporal_levels=(1, 2), patch_size=2, context=True),
    "msunet-context": partial(MSUNet, context=True),
    "msunet-5": MSUNet,
    "msunet-10": partial(MSUNet, span=10, components=3),
    "msunet-fast": partial(MSUNet, span=10, temporal_sources=True, cheap_moments=True),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def warmed(make):
    """A network whose batch norms have seen data, so that its output depends on every layer."""
    network = make()
    with torch.no_grad():
        for _ in range(20):
            network(torch.randn(2, 1, 32, 32, 3))
    return network.eval().requires_grad_(False)


@pytest.mark.parametrize(("tam", "mem", "millions"), [(0, 0, 7.9), (1, 0, 8.1), (0, 1, 8.6), (1, 1, 8.8)])
def test_parameter_counts_are_those_of_the_papers_table_2(tam, mem, millions):
    with torch.device("meta"):
        network = TMEMUNet(tam=bool(tam), mem=bool(mem))
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.055)


@pytest.mark.parametrize("name", NETWORKS)
def test_any_number_of_frames_scripted_or_not_and_in_part(name):
    network = warmed(NETWORKS[name])
    scripted = torch.jit.script(network)
    for length in (1, 2, 5, 11):
        image = torch.randn(2, 1, 32, 48, length)
        logits = network(image)
        assert logits.shape == (2, 4, 32, 48, length)
        torch.testing.assert_close(scripted(image), logits, atol=1e-4, rtol=0)
        torch.testing.assert_close(network(image[1:]), logits[1:], atol=1e-3, rtol=0)
        chosen = network(image, torch.tensor([[0], [length - 1]]))[..., 0]
        torch.testing.assert_close(chosen, torch.stack([logits[0, ..., 0], logits[1, ..., -1]]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_parameter_learns_and_other_frames_give_context(name):
    network, image = NETWORKS[name](), torch.randn(2, 1, 32, 32, 3)
    network(image, torch.tensor([[1], [1]])).square().mean().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []
    network = warmed(NETWORKS[name])
    changed = torch.cat([image[..., :2], -image[..., 2:]], dim=4)
    assert not torch.allclose(network(image)[..., 1], network(changed)[..., 1], atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_size_that_does_not_divide_is_named(name):
    with pytest.raises(ValueError, match="divisible by"):
        NETWORKS[name]()(torch.zeros(1, 1, 36, 32, 1))


@pytest.mark.parametrize("name", ["tmem-replicate", "msunet-5", "msunet-fast"])
def test_a_still_is_a_cine_that_does_not_move(name):
    network, still = warmed(NETWORKS[name]), torch.randn(1, 1, 32, 32, 1)
    torch.testing.assert_close(network(still.repeat(1, 1, 1, 1, 5))[..., 2:3], network(still), atol=1e-4, rtol=0)


def test_mixing_late_gives_the_logits_that_training_sees():
    network, image = warmed(MSUNet), torch.randn(2, 1, 32, 32, 7)
    late = network(image)
    for tube in network.tubes:
        tube.training = True  # but not its batch norms
    torch.testing.assert_close(network(image), late, atol=1e-4, rtol=0)


def test_tam_is_a_1d_convolution_along_time():
    tam, features = TAM(3), torch.randn(2 * 4, 3, 5, 5)
    signals = features.reshape(2, 4, 3, 25).permute(0, 3, 2, 1).flatten(0, 1)
    kernel = tam.conv.weight.reshape(3, 3, 3).transpose(1, 2)
    expected = functional.conv1d(signals, kernel, tam.conv.bias, padding=1).reshape(2, 25, 3, 4).permute(0, 3, 2, 1)
    torch.testing.assert_close(tam(features, 4), expected.reshape(8, 3, 5, 5))


def test_mem_encodes_the_difference_from_the_next_frame_and_ends_in_zeros():
    mem, features = MEM(3).eval(), torch.randn(4, 3, 5, 5)
    motion = mem(features, 4)
    torch.testing.assert_close(motion[:3], mem.block(features[:3] - features[1:]))
    assert not motion[3].any()


@pytest.mark.parametrize("fast", [False, True])
def test_msunet_gives_the_same_logits_with_and_without_the_ica_rotation(fast):
    network, image = warmed(partial(MSUNet, temporal_sources=fast, cheap_moments=fast)), torch.randn(1, 1, 32, 32, 7)
    white, rotated = (FastICA(rotate=rotate, temporal_sources=fast)(image) for rotate in (False, True))
    assert not torch.allclose(white[0].sources.abs(), rotated[0].sources.abs(), atol=0.1)
    for forms in (white, rotated):
        torch.testing.assert_close(network(image, None, forms), network(image), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["tmem-context", "msunet-context"])
def test_context_counts_and_without_it_a_slice_is_its_own_neighbour(name):
    network, image = warmed(NETWORKS[name]), torch.randn(2, 1, 32, 32, 3)
    own = torch.cat([image, image, image.mean(4, keepdim=True).expand_as(image)], dim=1)
    torch.testing.assert_close(network(image, context=own), network(image), atol=1e-4, rtol=0)
    for channel in range(3):
        other = own.clone()
        other[:, channel] *= -1
        assert not torch.allclose(network(image, context=other), network(image), atol=1e-4)


@pytest.mark.parametrize("name", ["tmem-context", "msunet-context"])
@pytest.mark.parametrize(("biases", "absent"), [((50, 50), []), ((-50, 50), [1]), ((50, -50), [2, 3])])
def test_an_absent_ventricle_gets_no_pixel_and_the_other_keeps_its_logits(name, biases, absent):
    network, image = warmed(partial(NETWORKS[name], presence=True)), torch.randn(2, 1, 32, 32, 3)
    network.presence.evidence.bias[:] = torch.tensor(biases)
    contours, presence = network.contours_and_presence(image)
    assert presence.shape == (2, 2, 3)
    logits, kept = torch.jit.script(network)(image), [label for label in range(4) if label not in absent]
    assert (logits[:, absent] < logits[:, :1]).all()
    torch.testing.assert_close(logits[:, kept], contours[:, kept], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["tmem-context", "msunet-context"])
def test_the_distance_to_the_base_is_read_from_the_slice_alone_and_has_a_spread(name):
    network, image = warmed(partial(NETWORKS[name], presence=True, base_distance=True)), torch.randn(2, 1, 32, 32, 3)
    first, second = (network.contours_and_presence(image, context=torch.randn(2, 3, 32, 32, 3))[1] for _ in range(2))
    assert first.shape == (2, 6, 3)
    assert not torch.allclose(first[:, :2], second[:, :2], atol=1e-4)
    torch.testing.assert_close(first[:, 2:], second[:, 2:])
    assert (first[:, 4:] >= 1).all()
    assert torch.jit.script(network)(image).shape == (2, 4, 32, 32, 3)
