"""The app that MONAI Label loads, in the server and in each of its background tasks."""

import json
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.random import Random

from cineseg import __version__
from cineseg.label.cines import OfferedCines
from cineseg.label.datastore import CineDatastore
from cineseg.label.folder import AppFolder
from cineseg.label.inference import NAMES, SegmentCine
from cineseg.label.served import ServedModel, chosen_model
from cineseg.label.strategies import ByName, LeastSure, Neighbour, Trail, Uncertainty
from cineseg.label.trainer import FineTune


class CinesegApp(MONAILabelApp):
    """`conf` holds the app's `folder`, the bundles of the `models` by name, and the `python` of cineseg itself."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.cines, self.python = OfferedCines(AppFolder(Path(conf["folder"]))), conf["python"]
        bundles = json.loads(conf["models"])
        self.models = {name: ServedModel(name, Path(bundle), self.cines) for name, bundle in bundles.items()}
        description = "Segments short-axis cardiac cine MRI. For research only."
        super().__init__(app_dir, studies, conf, "cineseg", description, __version__, list(NAMES))

    def init_datastore(self) -> CineDatastore:
        return CineDatastore(self.cines)

    def init_infers(self) -> dict[str, SegmentCine]:
        return {name: SegmentCine(model, self.datastore().labels, self.python) for name, model in self.models.items()}

    def init_trainers(self) -> dict[str, FineTune]:
        return {name: FineTune(model, self.python) for name, model in self.models.items()}

    def init_strategies(self) -> dict[str, Any]:
        trail = Trail()
        return {
            "least_sure": LeastSure(trail, self.models),
            "next_frame": Neighbour(trail, 1),
            "previous_frame": Neighbour(trail, -1),
            "by_name": ByName(trail),
            "random": Random(),
        }

    def init_scoring_methods(self) -> dict[str, Uncertainty]:
        return {"uncertainty": Uncertainty(self.models)}

    def on_init_complete(self) -> None:
        """Called in the server, and not in its tasks."""
        self.cines.folder.claim()
        super().on_init_complete()

    def info(self) -> dict[str, Any]:
        """Slicer shows the progress of the first model only, so the one trained last goes first."""
        info = super().info()
        newest_first = sorted(info["train_stats"].items(), key=lambda item: -item[1].get("start_ts", 0))
        return info | {"train_stats": dict(newest_first)}

    def infer(self, request: dict[str, Any], datastore: CineDatastore | None = None) -> dict[str, Any]:
        """Keeps the image's id, which MONAI Label would replace with a file that says nothing of the frame's cine."""
        file, params = self._infers[chosen_model(request, self.models).name](request)
        return {"file": file, "params": params}

    def batch_infer(self, request: dict[str, Any], datastore: CineDatastore | None = None) -> dict[str, Any]:
        """One frame after another, so that each cine is segmented once. Returns no measures, which would repeat."""
        done = super().batch_infer(request | {"multi_gpu": False, "max_workers": 1}, datastore)
        return {"frames": len(done)}
