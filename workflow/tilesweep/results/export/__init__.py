"""A folder of kernels that builds into a library without tilesweep."""

from tilesweep.results.export.choice import Tolerances, rows_to_cover, vendor_won
from tilesweep.results.export.writer import describe_export, write_export

__all__ = ["Tolerances", "describe_export", "rows_to_cover", "vendor_won", "write_export"]
