"""Cines and their segmentations: reading, writing, training data and the phantom."""
