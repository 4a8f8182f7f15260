"""What a page may ask of a study. Pydantic refuses anything else."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Index = Annotated[int, Field(ge=0)]
Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]
Name = Annotated[str, Field(max_length=200)]
Contour = Literal["endocardium", "epicardium", "rv"]


class Decide(BaseModel):
    kind: Literal["decide"]
    slice: Index
    include: bool
    ventricle: Literal["lv", "rv"] | None = None
    phase: Literal["ed", "es"] | None = None


class Stroke(BaseModel):
    """`points` are `(x, y)` in pixels from the image's corner. Only a push has a radius, and may grow the contour."""

    kind: Literal["push", "draw"]
    contour: Contour
    slice: Index
    frame: Index
    points: Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1, max_length=5000)]
    radius_mm: Annotated[float, Field(gt=0, le=50)] = 5
    grows: bool = False


class SetOptions(BaseModel):
    """Only the fields that are sent change. Null goes back to the automatic frame, or to the header's value."""

    kind: Literal["options"]
    ed_frame: Index | None = None
    es_frame: Index | None = None
    height_cm: float | None = None
    weight_kg: float | None = None


class Step(BaseModel):
    kind: Literal["undo", "redo"]


class Sign(BaseModel):
    kind: Literal["approved", "rejected", "reopened"]
    reader: Name
    comment: Annotated[str, Field(max_length=5000)] = ""


Action = Decide | Stroke | SetOptions | Step | Sign


class Edit(BaseModel):
    """`revision` is that of the study which the reader saw."""

    revision: Name
    action: Annotated[Action, Field(discriminator="kind")]
