"""Types that the readers and the writers of trees share."""

from typing import Any, TypeAlias

JsonObject: TypeAlias = dict[str, Any]
