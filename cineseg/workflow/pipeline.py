"""A bundle's `inference.json`, ready to run on cines that are already in memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from cineseg.inference.process import limit_torch_threads_after_fork
from cineseg.workflow.bundle_files import load_weights
from cineseg.workflow.evaluation import to_segmentation
from cineseg.workflow.settings import root_cause
from data_prep.cine import Cine, CineError, Segmentation


class Pipeline:
    """The config's `preprocessing`, `network` with its weights, `inferer` and `postprocessing`.

    `overrides` replace entries of the config by id, as on the command line of `monai.bundle run`.
    """

    def __init__(self, bundle_root: str | Path, overrides: Mapping[str, Any] | None = None) -> None:
        limit_torch_threads_after_fork()
        self.config_file = Path(bundle_root, "configs", "inference.json")
        self._parser = ConfigParser()
        try:
            self._parser.read_config(str(self.config_file))
            for name in overrides or ():
                if re.split("#|::", name)[0] not in self._parser:
                    raise CineError(f"it has no setting named {name!r}")
            self._parser.update({"bundle_root": str(bundle_root), **(overrides or {})})
            self.network = self.entry("network").eval()
            load_weights(self.network, self.entry("checkpoint"))
            self.preprocessing, self.inferer = self.entry("preprocessing"), self.entry("inferer")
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
        return to_segmentation(self.postprocessing(item | {"pred": self.inferer(item["image"], self.network)}))
