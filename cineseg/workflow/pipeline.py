"""A bundle's `inference.json`, ready to run on cines that are already in memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from cineseg.inference.process import limit_torch_threads_after_fork
from cineseg.workflow.bundle_files import INFERENCE_CONFIG
from cineseg.workflow.errors import root_cause
from cineseg.workflow.evaluation import to_segmentation
from cineseg.workflow.renamed import rename_in_config
from cineseg.workflow.weights import load_weights
from data_prep.cine import Cine, CineError, Segmentation


class Pipeline:
    """The config's `preprocessing`, `network` with its weights, `inferer` and `postprocessing`.

    `overrides` replace entries of the config by id, as on the command line of `monai.bundle run`.
    """

    def __init__(self, bundle_root: str | Path, overrides: Mapping[str, Any] | None = None) -> None:
        limit_torch_threads_after_fork()
        self.config_file = Path(bundle_root, INFERENCE_CONFIG)
        try:
            self._parser = _read_config(self.config_file, str(bundle_root), overrides or {})
            self.network = self.entry("network").eval()
            load_weights(self.network, self.entry("checkpoint"))
            self.preprocessing = self.entry("preprocessing")
            self.inferer = self.entry("inferer")
            self.postprocessing = self.entry("postprocessing")
        except Exception as error:  # a config is a program, and can fail in any way
            reason = " ".join(str(root_cause(error)).split())[:300]
            raise CineError(f"{bundle_root}: the bundle does not load: {reason}") from error

    def entry(self, name: str) -> Any:
        """The object that the config defines under this id."""
        return self._parser.get_parsed_content(name)

    def __call__(self, cine: Cine) -> Segmentation:
        limit_torch_threads_after_fork()
        item = self.preprocessing({"image": cine})
        item["pred"] = self.inferer(item["image"], self.network)
        return to_segmentation(self.postprocessing(item))


def _read_config(config_file: Path, bundle_root: str, overrides: Mapping[str, Any]) -> ConfigParser:
    """An older bundle's names are translated in memory; its files stay as they are."""
    parser = ConfigParser()
    parser.read_config(str(config_file))
    for name in overrides:
        top_level_name = re.split("#|::", name)[0]
        if top_level_name not in parser:
            raise CineError(f"it has no setting named {name!r}")
    parser.update({"bundle_root": bundle_root, **overrides})
    parser.resolve_macro_and_relative_ids()  # a macro may bring in names from another file
    parser.set(rename_in_config(parser.get()))
    return parser
