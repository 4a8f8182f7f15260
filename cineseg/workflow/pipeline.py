"""A bundle's `inference.json`, ready to run on cines that are already in memory."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.bundle import ConfigParser

from cineseg.inference.cache import Entry
from cineseg.inference.compiled import CompiledPipeline, Plan
from cineseg.inference.fingerprints import Package, digest, file_digest, users_packages
from cineseg.inference.process import limit_torch_threads_after_fork
from cineseg.inference.runtimes.openvino_runtime import OpenVINORuntime
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.stream import FrameStream
from cineseg.workflow.bundle_files import INFERENCE_CONFIG, USERS_PACKAGE
from cineseg.workflow.compilation import Mentions, macro_files_of, plan_of
from cineseg.workflow.compiled_bundles import GpuFailedError, NotCompilableError
from cineseg.workflow.devices import NoGpuError, chosen_device, report_unusable_gpu
from cineseg.workflow.errors import root_cause
from cineseg.workflow.evaluation import to_segmentation
from cineseg.workflow.renamed import rename_in_config
from cineseg.workflow.weights import load_weights
from data_prep.cine import Cine, CineError, Segmentation

CPU = torch.device("cpu")
WHERE_IT_RUNS = ("device", "runtime", "precision")


class Pipeline:
    """The config's `preprocessing`, `network` with its weights, `inferer` and `postprocessing`.

    `overrides` replace entries of the config by id, as on the command line of `monai.bundle run`. If a GPU fails, at
    once or later, the pipeline is built again on the CPU.
    """

    def __init__(self, bundle_root: str | Path, overrides: Mapping[str, Any] | None = None) -> None:
        limit_torch_threads_after_fork()
        self.config_file = Path(bundle_root, INFERENCE_CONFIG)
        self._bundle_root, self._overrides = Path(bundle_root), dict(overrides or {})
        try:
            import_users_code(self._bundle_root)
            self._read_config()
            self.device = chosen_device(self.entry("device")) if "device" in self._parser else CPU
            self._build_on_a_working_device()
        except NoGpuError:
            raise
        except Exception as error:  # a config is a program, and can fail in any way
            reason = " ".join(str(root_cause(error)).split())[:300]
            raise CineError(f"{bundle_root}: the bundle does not load: {reason}") from error

    def entry(self, name: str) -> Any:
        """The object that the config defines under this id."""
        return self._parser.get_parsed_content(name)

    def runtime(self) -> Runtime:
        return self.inferer.bind(self.network)

    @property
    def made_by(self) -> dict[str, str]:
        """Hashes of the weights and of the whole definition, and the runtime and precision of the latest call."""
        made_by = self.inferer.made_by
        definition = digest(made_by.get("weights_sha256"), self.definition_sha256)
        return made_by | {"pipeline_sha256": definition}

    def __call__(self, cine: Cine) -> Segmentation:
        limit_torch_threads_after_fork()
        try:
            return self._segment(cine)
        except RuntimeError as error:
            self._fall_back_to_cpu(error)
            return self._segment(cine)

    def stream(self, spacing_mm: Sequence[float]) -> FrameStream:
        plan = self._plan_if_any()
        if plan and plan.window_frames:
            return CompiledPipeline(plan, self.runtime()).stream(spacing_mm)
        return self.entry("streamer")(spacing_mm=spacing_mm)

    def compile(self) -> Entry:
        """All that runs this pipeline without torch, for `compiled_bundles`. Raises `NotCompilableError`."""
        runtime = self.runtime()
        if self.device != CPU:
            raise NotCompilableError("it runs on the GPU. For a few studies, the device cpu is quicker")
        if self._gpu_was_wanted:
            raise GpuFailedError
        if not isinstance(runtime, OpenVINORuntime):
            raise NotCompilableError("its network runs in torch")
        if self._mentions.reads_the_environment:
            raise NotCompilableError("its config reads environment variables")
        description = {"made_by": self.made_by, "plan": self._plan().to_json(), "traits": runtime.traits._asdict()}
        return Entry(description, runtime.graph)

    @cached_property
    def dependencies(self) -> tuple[list[Package], list[Path]]:
        """The user's packages and the files that the config names."""
        layers = {type(layer).__module__ for layer in self.network.modules()}
        return users_packages(self._mentions.modules | layers), self._mentions.files

    @cached_property
    def definition_sha256(self) -> str:
        """Of the config, its overrides, and the files and user's code that it names, but not of where it runs."""
        overrides = {name: value for name, value in self._overrides.items() if name not in WHERE_IT_RUNS}
        packages, files = self.dependencies
        code = [package.fingerprint() for package in packages if not package.is_library]
        contents = sorted(filter(None, map(file_digest, (self.config_file, *files))))
        return digest(json.dumps(overrides, default=str), code, contents)

    def _segment(self, cine: Cine) -> Segmentation:
        if plan := self._plan_if_any():
            return CompiledPipeline(plan, self.runtime())(cine)
        item = self.preprocessing({"image": cine})
        item["pred"] = self.inferer(item["image"], self.network)
        return to_segmentation(self.postprocessing(item))

    def _plan(self) -> Plan:
        streamer = self.entry("streamer") if "streamer" in self._parser else None
        return plan_of(self.preprocessing, self.inferer, self.network, self.postprocessing, streamer)

    def _plan_if_any(self) -> Plan | None:
        with suppress(NotCompilableError):
            return self._plan()
        return None

    def _read_config(self) -> None:
        """An older bundle's names are translated in memory; its files stay as they are."""
        self._parser = parser = ConfigParser()
        parser.read_config(str(self.config_file))
        for name in self._overrides:
            top_level_name = re.split("#|::", name)[0]
            if top_level_name not in parser:
                raise CineError(f"it has no setting named {name!r}")
        parser.update({"bundle_root": str(self._bundle_root), **self._overrides})
        self._macro_files = macro_files_of(parser.get())
        parser.resolve_macro_and_relative_ids()  # a macro may bring in names from another file
        parser.set(rename_in_config(parser.get()))
        self._device_in_config = parser.get("device")

    def _build_on_a_working_device(self) -> None:
        try:
            self._build()
            if self.device != CPU:
                side = 4 * self.runtime().size_multiple
                self.runtime().predict(np.ones((1, 2, side, side), np.float32), range(2), (side, side))
        except Exception as error:  # if the config is at fault, it fails on the CPU too
            self._fall_back_to_cpu(error)

    def _fall_back_to_cpu(self, error: Exception) -> None:
        """From the files, since a GPU that has failed may not give the weights back."""
        if self.device == CPU:
            raise error
        self.device = CPU
        self._build()
        report_unusable_gpu(root_cause(error))

    def _build(self) -> None:
        self._parser["device"] = self.device  # which makes the parser build every entry anew
        self.network = self.entry("network").eval()
        load_weights(self.network, self.entry("checkpoint"))
        self.preprocessing = self.entry("preprocessing")
        self.inferer = self.entry("inferer")
        self.postprocessing = self.entry("postprocessing")
        self._mentions = Mentions(self._parser, self._macro_files)

    @property
    def _gpu_was_wanted(self) -> bool:
        return torch.cuda.is_available() and str(self._device_in_config) != "cpu"


def import_users_code(bundle: Path) -> None:
    """Makes the bundle's own package the one that its configs import, in place of any other bundle's."""
    spec = PathFinder.find_spec(USERS_PACKAGE, [str(bundle.absolute())])
    if spec is None:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == USERS_PACKAGE]:
        del sys.modules[name]
    spec.submodule_search_locations = list(spec.submodule_search_locations or ())
    sys.modules[USERS_PACKAGE] = package = module_from_spec(spec)
    if spec.origin and spec.loader:
        spec.loader.exec_module(package)
