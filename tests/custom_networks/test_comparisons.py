"""The networks that the papers compare theirs with."""

from functools import partial

import pytest
import torch
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from custom_networks import (
    AttentionUNet,
    FastICA,
    MSUNet,
    OrdinaryMSUNet,
    PaperMSUNet,
    RecurrentUNet,
    S3DUNet,
    TMEMUNet,
    TubesOnlyMSUNet,
    UNet2D,
    UNet3D,
)
from custom_networks.baselines.paper_msunet import mix_at_pixels
from custom_networks.baselines.recurrent_unet import ConvGRU
from custom_networks.baselines.s3d_unet import SeparableConv3d
from custom_networks.baselines.unet3d import DoubleConv3d, MaxPool3d
from custom_networks.blocks.frames import to_sequence
from custom_networks.blocks.tubes import as_form

SMALL = {"channels": (4, 8, 8, 8), "patch_size": 2}
# Each with the frames of eight whose logits depend on frame 5.
NETWORKS = {
    "2d": (partial(UNet2D, **SMALL), [5]),
    "attention": (partial(AttentionUNet, **SMALL), [5]),
    "s3d": (partial(S3DUNet, temporal_levels=(1, 2), **SMALL), [3, 4, 5, 6, 7]),
    "3d": (partial(UNet3D, span=4, **SMALL), [4, 5, 6, 7]),
    "recurrent": (partial(RecurrentUNet, span=4, **SMALL), [5, 6, 7]),
    "ordinary": (OrdinaryMSUNet, [5]),
    "tubes-only": (partial(TubesOnlyMSUNet, span=4), [4, 5, 6, 7]),
    "paper": (partial(PaperMSUNet, channels=((4, 8, 8), (4, 8)), components=(2, 3), span=4), [4, 5, 6, 7]),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=NETWORKS)
def name(request):
    return request.param


@pytest.fixture
def network(name):
    """Its batch norms have seen data, so that its output depends on every layer."""
    made = NETWORKS[name][0]().to(memory_format=torch.channels_last)
    with torch.no_grad():
        for _ in range(20):
            made(torch.randn(2, 1, 32, 32, 4))
    return made.eval().requires_grad_(False)


def test_any_number_of_frames_scripted_or_not_and_in_part(network):
    scripted = torch.jit.script(network)
    for length in (1, 4, 9):
        image = torch.randn(2, 1, 32, 64, length)
        logits = network(image)
        assert logits.shape == (2, 4, 32, 64, length)
        torch.testing.assert_close(scripted(image), logits, atol=1e-4, rtol=0)
        torch.testing.assert_close(network(image[1:]), logits[1:], atol=1e-3, rtol=0)
        chosen = network(image, torch.tensor([[0], [length - 1]]))[..., 0]
        torch.testing.assert_close(chosen, torch.stack([logits[0, ..., 0], logits[1, ..., -1]]), atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="divisible by"):
        network(torch.zeros(1, 1, 36, 32, 1))


def test_a_frame_reaches_those_that_the_architecture_lets_it(name, network):
    image = torch.randn(1, 1, 32, 32, 8)
    changed = image.clone()
    changed[..., 5] = torch.randn(32, 32)
    moved = (network(changed) != network(image)).any((0, 1, 2, 3))
    assert moved.nonzero().flatten().tolist() == NETWORKS[name][1]


def test_every_parameter_learns_and_the_settings_rebuild_the_network(name):
    made = NETWORKS[name][0]()
    made(torch.randn(2, 1, 32, 32, 4), torch.tensor([[2], [3]])).square().mean().backward()
    assert [name for name, p in made.named_parameters() if p.grad is None or not p.grad.any()] == []
    type(made)(**made.settings).load_state_dict(made.state_dict())


def test_the_2d_unet_is_tmem_without_its_modules():
    plain, bare = UNet2D(**SMALL).eval(), TMEMUNet(temporal_levels=(1, 2), tam=False, mem=False, **SMALL).eval()
    bare.load_state_dict(plain.state_dict())
    image = torch.randn(2, 1, 32, 32, 3)
    torch.testing.assert_close(plain(image), bare(image))


def test_s3d_is_a_1x3x3_and_then_a_3x1x1_convolution():
    module, features = SeparableConv3d(3, "zeros").eval(), torch.randn(4, 3, 5, 5)
    in_plane, along_time = module.in_plane[0], module.along_time.conv
    volume = functional.conv3d(features.transpose(0, 1), in_plane.weight[:, :, None], padding=(0, 1, 1)).relu()
    kernel = along_time.weight.reshape(3, 3, 3, 1, 1).transpose(1, 2)
    expected = functional.conv3d(volume, kernel, along_time.bias, padding=(1, 0, 0)).relu().transpose(0, 1)
    torch.testing.assert_close(module(features, 4), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("length", [1, 3, 4])
def test_the_3d_unets_layers_are_torchs_3d_convolution_and_pooling(length):
    convs, features = DoubleConv3d(2, 3, length).eval(), torch.randn(2 * length, 2, 6, 5)
    volumes = features.unflatten(0, (2, length)).transpose(1, 2)
    for block in convs.blocks:
        volumes = functional.conv3d(volumes, block[0].weight.unflatten(1, (3, -1)).transpose(1, 2), padding=1).relu()
    expected = functional.max_pool3d(volumes, 2, ceil_mode=True).transpose(1, 2).flatten(0, 1)
    torch.testing.assert_close(MaxPool3d(length)(convs(features)), expected, atol=1e-4, rtol=0)


def test_a_gru_with_half_open_gates_keeps_a_running_mean_that_restarts_with_each_snippet():
    gru = ConvGRU(1, span=2).requires_grad_(False)
    for parameter in gru.parameters():
        parameter.zero_()
    gru.candidate.weight[0, 0, 1, 1] = 1
    states = gru(torch.tensor([0.8, 0.4, -0.8, 0.0]).atanh().reshape(4, 1, 1, 1))
    torch.testing.assert_close(states.flatten(), torch.tensor([0.4, 0.4, -0.4, -0.2]))


def test_only_the_shipped_msunet_sees_more_of_a_frame_than_its_canonical_forms():
    first, second = torch.randn(2, 1, 1, 32, 32, 5)
    for kind, same in ((TubesOnlyMSUNet, True), (MSUNet, False)):
        made = kind().eval()
        forms = FastICA()(first)
        assert torch.equal(made(first, None, forms), made(second, None, forms)) == same


@pytest.mark.parametrize(("size", "components", "span"), [(2, 2, 5), (4, 8, 5), (4, 16, 10)])
def test_mixing_at_every_pixel_restores_the_video_that_the_forms_describe(size, components, span):
    image, frames = torch.randn(2, 3, 16, 24, 12), torch.tensor([[0, 4, 5, 11], [10, 9, 3, 6]])
    ica = FastICA([size], components, span, motion_gain=1)
    ((coefficients, sources),) = forms = ica(image)
    mixed = to_sequence(mix_at_pixels(as_form(coefficients), sources, frames, span), batch=2)
    expected = torch.stack([clip[..., chosen] for clip, chosen in zip(ica.inverse(forms), frames, strict=True)])
    torch.testing.assert_close(mixed, expected, atol=1e-4, rtol=0)


def test_the_papers_msunet_sees_plain_icas_forms_alone_and_their_rotation_cancels():
    network, (image, other) = PaperMSUNet(), torch.randn(2, 1, 1, 32, 32, 5).cumsum(-1)
    update_bn([image], network)
    logits = network.eval()(image)
    assert (logits - network(other)).abs().mean() > 0.1
    for rotate in (False, True):
        forms = FastICA((2, 4), (2, 8), span=5, motion_gain=1, rotate=rotate)(image)
        torch.testing.assert_close(network(other, None, forms), logits, atol=2e-3, rtol=0)


@pytest.mark.parametrize("kind", [PaperMSUNet, FastICA])
def test_each_patch_size_needs_its_number_of_sources(kind):
    with pytest.raises(ValueError, match="components for each"):
        kind(patch_sizes=(2, 4), components=(2,))
