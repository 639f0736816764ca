"""The one error of this package."""


class StackError(Exception):
    """A stack cannot be served, launched or stopped as asked. The text is meant for a person."""
