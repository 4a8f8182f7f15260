"""How each structure is named, coded and coloured in the formats that say so."""

from typing import NamedTuple

from data_prep.cine import Structure


class Look(NamedTuple):
    """`concept` is a keyword of pydicom's SNOMED CT dictionary. The colours are from Okabe and Ito's palette."""

    name: str
    concept: str
    rgb: tuple[int, int, int]


LOOKS = {
    Structure.RV: Look("RV cavity", "RightVentricle", (86, 180, 233)),
    Structure.MYOCARDIUM: Look("LV myocardium", "LeftVentricleMyocardium", (240, 228, 66)),
    Structure.LV: Look("LV cavity", "LeftVentricle", (213, 94, 0)),
}
