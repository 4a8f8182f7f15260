"""Segments cines and live frames from Python."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cineseg.models import find_bundle
from cineseg.report.notebook import ShownSegmentation
from cineseg.workflow.inferer import Stream
from cineseg.workflow.pipeline import Pipeline
from data_prep.cine import Cine, Segmentation


class Segmenter:
    """Runs a bundle's `inference.json`. Make one and keep it: preparing the fast path takes a second or two.

    Args:
        model: "tmem_unet", "msunet" or a bundle's folder.
        overrides: entries of the config to replace, such as `{"precision": "float32"}`.
    """

    def __init__(self, model: str | Path = "tmem_unet", *, overrides: Mapping[str, Any] | None = None) -> None:
        folder = find_bundle(model)
        self.pipeline = Pipeline(folder, overrides)
        self.pipeline.inferer.bind(self.pipeline.network)
        weights = self.pipeline.inferer.made_by["weights_sha256"]
        definition = json.dumps([weights, self.pipeline.config_file.read_text("utf-8"), overrides], default=str)
        digest = hashlib.sha256(definition.encode()).hexdigest()
        self._model = {"model": folder.name, "weights_sha256": weights, "pipeline_sha256": digest}

    @property
    def made_by(self) -> dict[str, str]:
        """The model's name, hashes of its weights and of its whole definition, the runtime and the precision."""
        return self._model | self.pipeline.inferer.made_by

    def segment(self, cine: Cine) -> Segmentation:
        """Labels for every slice and frame, on the cine's own grid; all background if there is no heart."""
        if not isinstance(cine, Cine):
            raise TypeError(f"segment takes a Cine, not {type(cine).__name__}. Read a file with cineseg.read_cine.")
        return ShownSegmentation.of(replace(self.pipeline(cine), made_by=self.made_by))

    def stream(self, spacing_mm: Sequence[float]) -> Stream:
        """A warmed-up stream for live frames whose pixels measure `spacing_mm` along x and y."""
        return self.pipeline.entry("streamer")(spacing_mm=spacing_mm)
