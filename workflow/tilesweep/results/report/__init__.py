"""report.html: one file that shows a sweep, and works offline."""

from tilesweep.results.report.page import write_report

__all__ = ["write_report"]
