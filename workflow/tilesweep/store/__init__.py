"""Files: tables, the cache and the manifest."""
