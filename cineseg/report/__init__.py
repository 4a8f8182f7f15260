"""Self-contained HTML pages: a study's report, and the index of a cohort.

```python
write_report(segmentation, measures, out / study / "report.html", study=study)
write_index(rows, out / "index.html")  # the rows of measures.csv
```
"""

from cineseg.report.pages import write_index, write_report

__all__ = ["write_index", "write_report"]
