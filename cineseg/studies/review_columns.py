"""What the table and the report say of a study's review: its state, its reader, and the EF before any correction."""

from dataclasses import replace
from pathlib import Path

from cineseg.measures import Measures, Row
from cineseg.measures.table import GROUPS
from cineseg.studies import figures, history
from cineseg.studies.state import State
from data_prep.cine import Cine

FIGURE_PREFIXES = (*(f"{group}_" for group in GROUPS), "aha")


def of(state: State) -> Row:
    sign_off = state.sign_off
    return {
        "review_state": state.review_state,
        "reader": sign_off and sign_off.reader,
        "review_time": sign_off and sign_off.time,
        "review_comment": sign_off and sign_off.comment,
        "lv_automatic_ef_percent": state.automatic_ef_percent.get("lv"),
        "rv_automatic_ef_percent": state.automatic_ef_percent.get("rv"),
    }


def add_to(row: Row, state: State) -> Row:
    """A rejected study's figures are left out, so that no analysis uses them by mistake."""
    row = row | of(state)
    if state.review_state == "rejected":
        row |= {name: None for name in row if name.startswith(FIGURE_PREFIXES)}
    return row


def remember_automatic_ef(folder: Path, state: State, cine: Cine, measures: Measures) -> None:
    """`measures` are the current ones. The automatic labels are measured apart only where those cannot tell."""
    automatic = state.current_automatic
    if automatic is None:
        state.automatic_ef_percent, state.automatic_ef_of = {}, ""
        return
    options = replace(state.measure_options, ed_frame=None, es_frame=None)
    made_from = f"{automatic.file} {state.images.geometry} {options.whole_slices} {options.trust_view}"
    if state.is_corrected or state.measure_options.gives_frames:
        if state.automatic_ef_of == made_from:
            return
        unread = replace(state, current=automatic.file, measure_options=options)
        segmentation = figures.as_segmentation(unread, automatic, history.read(folder, automatic, cine), cine)
        measures = figures.measure_study(unread, history.with_end_slices(folder, unread, segmentation))
    ef_percent = {"lv": measures.lv.ef_percent, "rv": measures.rv.ef_percent}
    state.automatic_ef_percent = {name: None if ef is None else round(float(ef), 4) for name, ef in ef_percent.items()}
    state.automatic_ef_of = made_from
