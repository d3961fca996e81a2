"""What a name has meant, and which of those meanings a watch of that name should take."""

from typing import NamedTuple

from scalstream.config.engine import Watch


class NameHistory(NamedTuple):
    """A copy of what is on record under one name. Any thread may read it."""

    definitions: list[Watch]
    """Each as it last stood. The one that ran last comes last."""
    queries: list[str]
    """By revision, from the first."""

    def unused_definition(self) -> int:
        return max((each.definition for each in self.definitions), default=0) + 1

    def definition_for(self, query: str) -> int:
        """For a watch that is added without one. Among several meanings, the query decides."""
        if len(self.definitions) == 1:
            return self.definitions[0].definition
        same = (each.definition for each in reversed(self.definitions) if each.query == query)
        return next(same, self.unused_definition())

    def query_at(self, revision: int) -> str | None:
        return self.queries[revision - 1] if 0 < revision <= len(self.queries) else None
