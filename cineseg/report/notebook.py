"""A result that shows itself in a notebook."""

import html
from dataclasses import fields

from cineseg.measures import measure
from cineseg.report.pages import report_html
from data_prep.cine import Segmentation


class ShownSegmentation(Segmentation):
    """A `Segmentation` that Jupyter displays as its report."""

    @classmethod
    def of(cls, segmentation: Segmentation) -> "ShownSegmentation":
        return cls(**{field.name: getattr(segmentation, field.name) for field in fields(segmentation)})

    def _repr_html_(self) -> str:
        page = html.escape(report_html(self, measure(self), study="Segmentation"))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0" srcdoc="{page}"></iframe>'
        )
