"""Heart function and quality flags from a segmentation, and the files that hold them.

```python
measures = measure(segmentation)
write_measures(measures, folder / "measures.json")
print(summary(measures))
write_table([study_row("a", measures.to_dict()), refused_row("b", "Not a cine.")], out / "measures.csv")
```

`study.measure` runs the steps in order: `sections` (areas, and volumes by `volumetry`), `view` (is it a short-axis
heart?), `cycle` (ED and ES, by `gating` and `phases`), `ventricle` (function and mass, with `ef_range`, `jumps`,
`cleaned` and `decided`), `wall` (thickness and strain, by `rings` and `aha`), `quality` (the remaining flags, with
`coverage`), and `doubt` (the score for a review). `flag_thresholds` has the thresholds taken from data.
"""

from cineseg.measures.result import Measures
from cineseg.measures.study import measure
from cineseg.measures.table import Row, refused_row, study_row, write_table
from cineseg.measures.text import summary, write_measures

__all__ = ["Measures", "Row", "measure", "refused_row", "study_row", "summary", "write_measures", "write_table"]
