"""The parts that the bundles' configs name. This package imports nothing else of `cineseg`."""
