"""From pixels to labels: locating the heart, cropping, running the network and post-processing."""
