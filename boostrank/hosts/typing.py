"""Names for the kinds of value that the hosts share."""

from typing import Any, TypeAlias

# A host's parameters, under its own names. Values are numbers, text, lists or functions.
Params: TypeAlias = dict[str, Any]
