"""Failures that are reported as a message, with no traceback."""


class BenchmarkError(Exception):
    """Something that the user can mend: a missing tool, a wrong option, an unfit server."""
