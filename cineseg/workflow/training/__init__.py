"""What MONAI's trainer is made of: loss, optimiser, handlers, and the bundle that a run leaves."""
