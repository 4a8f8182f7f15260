"""Running a network on cropped clips, in torch or OpenVINO."""
