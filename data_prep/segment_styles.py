"""How each structure is named, coded and coloured in the formats that say so."""

from typing import NamedTuple

from data_prep.cine import Structure


class SegmentStyle(NamedTuple):
    """`concept` is a keyword of pydicom's SNOMED CT dictionary. The colours are from Okabe and Ito's palette."""

    name: str
    concept: str
    rgb: tuple[int, int, int]


SEGMENT_STYLES = {
    Structure.RV: SegmentStyle("RV cavity", "RightVentricle", (86, 180, 233)),
    Structure.MYOCARDIUM: SegmentStyle("LV myocardium", "LeftVentricleMyocardium", (240, 228, 66)),
    Structure.LV: SegmentStyle("LV cavity", "LeftVentricle", (213, 94, 0)),
}
LABEL_IDS_BY_NAME = {style.name: structure.value for structure, style in SEGMENT_STYLES.items()}
