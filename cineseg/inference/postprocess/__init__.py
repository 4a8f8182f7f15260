"""Turns the network's labels into anatomically valid ones."""
