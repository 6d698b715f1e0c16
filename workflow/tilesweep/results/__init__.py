"""What is made from a sweep's rows: winners, look-ups, comparisons, the report and the export."""
