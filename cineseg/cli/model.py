"""The model that a command's arguments choose."""

import argparse
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cineseg.cli.arguments import as_usage_error

if TYPE_CHECKING:
    from cineseg.segmenter import Segmenter

# The network is a small part of one study's time, so more would add memory for little gain. A cohort gets processes.
MAX_WORKERS = 2


@dataclass(frozen=True)
class ModelLoader:
    """It can be sent to other processes."""

    model: str
    device: str | None
    expects_work: bool

    def __call__(self) -> "Segmenter":
        """Where work is sure to come, the runtime loads too, while another thread reads the first study."""
        segmenter = self.segmenter()
        if self.expects_work:
            segmenter.start()
        return segmenter

    def segmenter(self) -> "Segmenter":
        from cineseg.inference.process import lasting_objects
        from cineseg.segmenter import Segmenter

        overrides = {"device": self.device} if self.device else None
        with as_usage_error(), lasting_objects():
            return Segmenter(self.model, overrides=overrides, max_workers=MAX_WORKERS)


def open_model(arguments: argparse.Namespace) -> ModelLoader:
    """Checks the model's name now, and leaves the slow loading for later."""
    from cineseg.models import find_bundle
    from cineseg.workflow.result_folders import holds_study_folders

    with as_usage_error():
        find_bundle(arguments.model)
    return ModelLoader(arguments.model, arguments.device, expects_work=not holds_study_folders(arguments.out))
