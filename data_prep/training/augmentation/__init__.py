"""Random changes to the samples of `TrainingClips`, one class each. They run on OpenCV, to take little of a step."""
