"""The layers and blocks that the networks are built from."""
