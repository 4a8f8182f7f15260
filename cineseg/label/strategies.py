"""What "Next Sample" offers: the frame that a model is least sure of, a neighbour of the last one, or one by name."""

from dataclasses import dataclass, field
from typing import Any

from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from cineseg.label.cines import Entry, Sample
from cineseg.label.datastore import CineDatastore
from cineseg.label.served import ServedModel, chosen_model
from cineseg.label.uncertainty import uncertainties
from data_prep.cine import CineError


@dataclass
class Trail:
    """The frame that each client was last given, by its `client_id`."""

    last: dict[str, Sample] = field(default_factory=dict)

    def offer(self, request: dict[str, Any], sample: Sample) -> dict[str, Any]:
        self.last[str(request.get("client_id"))] = sample
        return {"id": sample.id}


class LeastSure(Strategy):
    """A cine whose frame was offered but not submitted has been skipped, and waits until all others have been too."""

    def __init__(self, trail: Trail, models: dict[str, ServedModel]) -> None:
        super().__init__("The unlabelled frame that the model is least sure of")
        self.trail, self.models = trail, models
        self._offered: dict[str, dict[Entry, Sample]] = {}

    def info(self) -> dict[str, Any]:
        return super().info() | {"config": {"model": list(self.models)}}

    def __call__(self, request: dict[str, Any], datastore: CineDatastore) -> dict[str, Any] | None:
        model = chosen_model(request, self.models)
        if not (unlabelled := datastore.labels.samples(labelled=False)):
            return None
        offered = self._offered.setdefault(str(model.bundle), {})
        skipped = {sample.entry for sample in {*offered.values()}.intersection(unlabelled)}
        if not (candidates := [sample for sample in unlabelled if sample.entry not in skipped]):
            candidates = unlabelled
            offered.clear()
        by_cine = uncertainties(model, list({sample.entry for sample in candidates}))
        scores = {sample: by_cine[sample.entry][sample.frames[0]] for sample in candidates}
        sample = max(scores, key=scores.__getitem__)
        offered[sample.entry] = sample
        return self.trail.offer(request, sample) | {"uncertainty": scores[sample]}


class Neighbour(Strategy):
    def __init__(self, trail: Trail, step: int) -> None:
        super().__init__(f"The frame {'after' if step > 0 else 'before'} the last one offered, in the same cine")
        self.trail, self.step = trail, step

    def __call__(self, request: dict[str, Any], datastore: CineDatastore) -> dict[str, Any] | None:
        if last := self.trail.last.get(str(request.get("client_id"))):
            return self.trail.offer(request, Sample(last.entry, (last.frames[0] + self.step) % last.entry.frames))
        entries = datastore.cines.entries
        return self.trail.offer(request, Sample(entries[0], 0)) if entries else None


class ByName(Strategy):
    def __init__(self, trail: Trail) -> None:
        super().__init__("The frame NAME@FRAME, or the first of the cine NAME, that the option `image` names")
        self.trail = trail

    def info(self) -> dict[str, Any]:
        return super().info() | {"config": {"image": ""}}

    def __call__(self, request: dict[str, Any], datastore: CineDatastore) -> dict[str, Any]:
        if not request.get("image"):
            raise CineError("Set this strategy's option `image` to NAME or NAME@FRAME.")
        named = datastore.cines.find(str(request["image"]).strip())
        return self.trail.offer(request, Sample(named.entry, named.frames[0]))


class Uncertainty(ScoringMethod):
    def __init__(self, models: dict[str, ServedModel]) -> None:
        super().__init__("Works out ahead of time how unsure the model is of every frame")
        self.models = models

    def __call__(self, request: dict[str, Any], datastore: CineDatastore) -> dict[str, list[float]]:
        by_cine = uncertainties(chosen_model(request, self.models), datastore.cines.entries)
        return {entry.name: scores for entry, scores in by_cine.items()}
