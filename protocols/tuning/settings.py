"""The `[search]` table: how hard `mglab tune` looks."""

from pydantic import Field

from ...drivers.schema import Count, Settings


class SearchSettings(Settings):
    """How `mglab tune` searches the `[tune]` ranges."""

    budget: Count = Field(400, ge=1, le=1_000_000)
    """How many candidate settings to try on the model or twin."""
