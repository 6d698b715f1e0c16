"""The error that is shown without a traceback."""


class BundleError(Exception):
    """Its message names the cause and the fix."""
