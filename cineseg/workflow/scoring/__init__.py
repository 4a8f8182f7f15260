"""Scores against reference labels: overlap, distances, and agreement of heart function."""
