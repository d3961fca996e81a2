"""A table's rows as JSON records, so that the paths into them are the columns' names."""

from collections.abc import Collection

from pydantic_core import to_json

from scalstream.transport.decoding.splitting import RawRecord
from scalstream.transport.files.opening import MOST_FILE_BYTES
from scalstream.transport.tables.delimited import OpenQuoteError, read_delimited
from scalstream.transport.tables.table import Table


class TableRows:
    """Gathers a table's bytes. It is read whole, since its header and quoting depend on all."""

    def __init__(
        self,
        name: str,
        expected: Collection[str],
        sheet: str | None = None,
        is_workbook: bool = False,
    ) -> None:
        self._name, self._expected, self._sheet = name, expected, sheet
        self._is_workbook, self.unit = is_workbook, "row" if is_workbook else "line"
        self._data, self._bytes_read, self._rows_given = bytearray(), 0, 0
        self.warnings: list[str] = []

    def feed(self, chunk: bytes) -> list[RawRecord]:
        self._data += chunk
        if len(self._data) > MOST_FILE_BYTES:
            raise ValueError(
                f"{self._name} holds over {MOST_FILE_BYTES >> 20} MiB; split it, or use JSON Lines"
            )
        return []

    def finish(self) -> list[RawRecord]:
        return self._new_rows(len(self._data))

    def pause(self) -> list[RawRecord]:
        """The last row may be half written."""
        try:
            return self.finish() if self._is_workbook else self._new_rows(self._data.rfind(10) + 1)
        except OpenQuoteError:
            return []

    def _new_rows(self, end: int) -> list[RawRecord]:
        if end <= self._bytes_read:
            return []
        self._bytes_read = end
        table = self._table(bytes(self._data[:end]))
        first, self._rows_given, self.warnings = self._rows_given, len(table.rows), table.warnings
        records = (
            to_json(dict(zip(table.columns, row, strict=True))) for row in table.rows[first:]
        )
        return [(raw, len(raw), at) for raw, at in zip(records, table.numbers[first:], strict=True)]

    def _table(self, data: bytes) -> Table:
        if self._is_workbook:
            from scalstream.transport.tables.workbook import read_workbook

            return read_workbook(self._name, data, self._expected, self._sheet, MOST_FILE_BYTES)
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{self._name}, line {line}: not UTF-8 text; save it as UTF-8, "
                "or name its encoding, as in --encoding windows-1252"
            ) from None
        return read_delimited(self._name, text, self._expected)
