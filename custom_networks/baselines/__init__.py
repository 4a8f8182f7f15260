"""The networks that the two papers compare with, and MSUNet's ablations."""
