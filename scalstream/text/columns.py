"""Many rows as a few arrays. A Python object is made only for a row that someone looks at."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

Row = TypeVar("Row", bound=tuple[Any, ...])
Objects = NDArray[np.object_]
Places = NDArray[np.integer] | NDArray[np.bool_] | slice | list[int]


def from_columns(kind: type[Row], *columns: Iterable[Any]) -> list[Row]:
    """Named tuples from all of their columns, at a third of the cost of calling `kind` for each."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=False)))


class Columnar(Sequence[Row]):
    """For a dataclass whose fields are columns of one length: arrays, or other such classes."""

    __match_args__: tuple[str, ...]

    def rows(self) -> list[Row]:
        raise NotImplementedError

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """There must be at least one."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(
            *(c[0].joined(c) if isinstance(c[0], Columnar) else np.concat(c) for c in columns)
        )

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows())

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: Places) -> Self: ...

    def __getitem__(self, index: int | Places) -> Row | Self:
        if isinstance(index, int | np.integer):
            return self[[int(index)]].rows()[0]
        return type(self)(*(column[index] for column in self._columns()))

    def _columns(self) -> list[Any]:
        return [getattr(self, name) for name in self.__match_args__]
