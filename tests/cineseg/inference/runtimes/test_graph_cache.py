import importlib.util
import sys

import numpy as np
import torch

import cineseg
from cineseg.inference.runtimes.graph_cache import MAX_GRAPHS, cached_folder, graph_key
from custom_networks import MSUNet
from data_prep.phantom import make_phantom


def test_the_key_follows_weights_and_settings():
    torch.manual_seed(0)
    network = MSUNet()
    torch.manual_seed(0)
    keys = [graph_key(network)]
    assert keys == [graph_key(MSUNet())]
    network.evaluator.head[0].bias.data[0] += 1e-6
    keys.append(graph_key(network))
    network.tubes[0].span = 10
    assert len({*keys, graph_key(network)}) == 3


def test_the_key_follows_code_beside_the_network(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text("import torch\nclass Own(torch.nn.Module): pass\n")
    specification = importlib.util.spec_from_file_location("own", tmp_path / "own.py")
    monkeypatch.setitem(sys.modules, "own", module := importlib.util.module_from_spec(specification))
    specification.loader.exec_module(module)
    before = graph_key(module.Own())
    (tmp_path / "layers.py").write_text("GAIN = 2\n")
    assert graph_key(module.Own()) not in (before, None)


def test_the_key_follows_code_anywhere_in_the_networks_package(tmp_path, monkeypatch):
    (tmp_path / "own_networks/maths").mkdir(parents=True)
    (tmp_path / "own_networks/net.py").write_text("import torch\nclass Own(torch.nn.Module): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    network = importlib.import_module("own_networks.net").Own()
    before = graph_key(network)
    (tmp_path / "own_networks/maths/gain.py").write_text("GAIN = 2\n")
    assert graph_key(network) not in (before, None)


def test_the_cache_stays_small(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for index in range(2 * MAX_GRAPHS):
        assert (cached_folder(str(index), lambda folder: (folder / "graph").touch()) / "graph").exists()
    assert len(list((tmp_path / "cineseg").iterdir())) == MAX_GRAPHS


def test_a_fresh_a_filled_and_a_damaged_cache_give_the_same_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cine = make_phantom(shape=(128, 128, 3, 3), spacing_mm=(2, 2, 20)).cine
    labels = [cineseg.Segmenter().segment(cine).labels for _ in range(2)]
    (weights,) = tmp_path.glob("cineseg/*/graph.bin")
    weights.write_bytes(weights.read_bytes()[:1000])
    labels.append(cineseg.Segmenter().segment(cine).labels)
    assert labels[0].any()
    np.testing.assert_array_equal(labels[1:], labels[:2])
