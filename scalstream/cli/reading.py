"""The options that say how to read a file. Every command that reads one takes them."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from scalstream.config.daemon import Documents
    from scalstream.transport.files.documents import Reading


class DateOrder(StrEnum):
    """How to read 01/02/2024."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


TextPaths = Annotated[
    list[str] | None,
    typer.Option(
        "--text",
        metavar="PATH",
        help='The field or column of text. Repeat to join; "a|b" is the first that is present.',
    ),
]
IdPath = Annotated[
    str | None, typer.Option("--id", metavar="PATH", help="The document's name; default id.")
]
EachPath = Annotated[
    str | None, typer.Option("--each", metavar="PATH", help="A list of documents in one record.")
]
Html = Annotated[bool, typer.Option("--html", help="The text is HTML.")]
Encoding = Annotated[str, typer.Option(help="The file's encoding.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")]


def reading_from(
    text: list[str] | None,
    id: str | None,
    each: str | None,
    html: bool,
    encoding: str,
    sheet: str | None,
    dates: DateOrder | None = None,
    base: "Documents | None" = None,
) -> "Reading":
    """The options overrule `base`."""
    from scalstream.config.daemon import Documents
    from scalstream.transport.files.documents import Reading

    flags = {"text": text, "id": id, "each": each, "html": html}
    given = base.model_dump(exclude_unset=True) if base else {}
    layout = Documents.model_validate(given | {name: own for name, own in flags.items() if own})
    return Reading(layout, encoding, sheet, dates.value if dates else None)
