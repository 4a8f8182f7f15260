"""Runs over many studies, into an output folder that can be added to and carried on with.

`plan` finds the studies and names their folders, `pipeline` runs a `job` for each, and `table` gathers the results.

```python
record = Record.load(out / "a")  # how that study was made, or None
segmentation = record.read_segmentation(out / "a")  # the labels as they are now, on the source images
write_cohort(out)  # measures.csv and index.html, from every study's folder
```
"""

from cineseg.studies.record import Record
from cineseg.studies.table import write_cohort

__all__ = ["Record", "write_cohort"]
