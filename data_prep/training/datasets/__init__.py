"""Labelled cines for training and scoring: finding them, reading their labels, and splitting them by patient."""

from data_prep.training.datasets.selection import check_labelled, find_labelled, split_by_patient
from data_prep.training.datasets.truth import ALL_STRUCTURES, Annotation, Truth

__all__ = ["ALL_STRUCTURES", "Annotation", "Truth", "check_labelled", "find_labelled", "split_by_patient"]
