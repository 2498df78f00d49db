"""The error that the commands show as one line."""

from collections.abc import Mapping


class InputError(ValueError):
    """A file, array or setting from the user cannot be used. The message names it and says why."""


def look_up[T](table: Mapping[str, T], name: str, what: str) -> T:
    """`table[name]`, or an error that lists the choices."""
    if name not in table:
        raise InputError(f"unknown {what} '{name}'; expected one of {', '.join(table)}")
    return table[name]
