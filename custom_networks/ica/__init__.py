"""How MSUNet describes a snippet: its sources, its canonical forms, and both as a MONAI transform."""
