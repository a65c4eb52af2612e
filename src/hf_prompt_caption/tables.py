"""The one reader of CSV and TSV, as programs, spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

BOM = "\ufeff"
SEPARATORS = ",;\t|"
HEADER_WITHIN = 20
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_FOOTER = re.compile(r"(?i)[*_]*(grand |sub-?)?(totals?|sum)\b[\d :*_()]*|(```+|~~~+)\w*")
_LONGEST_CELL = 2**31 - 1


def column_name(name: object) -> str:
    """One spelling for "File Name", "file-name" and "file_name"."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def is_footer(cell: object) -> bool:
    """Whether it starts a spreadsheet's row of totals, or is the fence round a table that was pasted from a chat."""
    return isinstance(cell, str) and bool(_FOOTER.fullmatch(cell.strip()))


def escape_formula(text: str) -> str:
    """Put a quote before text that a spreadsheet would run."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    # The limit is the whole process's, and 131,072 characters unless it is raised.
    csv.field_size_limit(_LONGEST_CELL)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split_line(line: str, separator: str) -> list[str]:
    return [unescape_formula(cell) for cell in next(split_rows([line], separator), [])]


def join_cells(cells: Iterable[str], separator: str) -> str:
    """Every cell is quoted, so that a spreadsheet set to another separator finds no formula inside one either."""
    line = io.StringIO()
    csv.writer(line, delimiter=separator, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


class Header(NamedTuple):
    above: list[str]  # The lines before it, such as a title.
    text: str
    separator: str
    names: list[str]
    end: int  # The number of its last line.


def find_header(lines: Sequence[str], wanted: Collection[str], least_columns: int) -> Header | None:
    """The first line that names one of the `wanted` columns. Its separator is the one that gives most columns."""
    for start in range(min(len(lines), HEADER_WITHIN)):
        readings = []
        for separator in SEPARATORS:
            taken: list[str] = []  # Several, if a name has a line break.
            unmarked = (line.removeprefix(BOM) for line in _collecting(iter(lines[start:HEADER_WITHIN]), taken))
            names = [unescape_formula(name) for name in next(split_rows(unmarked, separator), [])]
            tidy = [column_name(name) for name in names if name.strip()]
            if len(tidy) >= least_columns and any(name in wanted for name in tidy):
                readings.append(Header([*lines[:start]], "".join(taken), separator, names, start + len(taken)))
        if readings:
            return max(readings, key=lambda header: len(header.names))
    return None


class Record(NamedTuple):
    line: int  # Where it starts.
    text: str
    cells: list[str]  # As they were saved, with any quote before a formula.


def read_records(lines: Iterable[str], header: Header, label: object, exact: bool = False) -> Iterator[Record]:
    """The rows below the header. With `exact`, even an empty cell past the last column is refused, unless quoted."""
    rest = islice(lines, header.end, None)
    number = header.end + 1
    for first in rest:
        taken = [first]
        try:
            cells = next(split_rows(chain([first], _collecting(rest, taken)), header.separator, strict=True), [])
        except csv.Error as error:
            cells = _with_typed_quotes("".join(taken), header)
            if not cells:
                raise ValueError(
                    f"Line {number} of {label} is not a valid table row: {error}. "
                    "Close each quotation mark, and double any inside a cell."
                ) from error
        record = Record(number, "".join(taken), cells)
        _check_columns(record, header, label, exact)
        yield record
        number += len(taken)


def _collecting(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _with_typed_quotes(text: str, header: Header) -> list[str]:
    """In a text editor, a person does not double the quotation marks that they type into a quoted cell."""
    whole = re.fullmatch(r'"(.*)"\s*', text)
    cells = whole[1].split(f'"{header.separator}"') if whole else []
    return [cell.replace('""', '"') for cell in cells] if len(cells) == len(header.names) else []


def _check_columns(record: Record, header: Header, label: object, exact: bool) -> None:
    """A separator that was typed into a cell moves the rest of the row one column along."""
    surplus = record.cells[len(header.names) :]
    if exact and surplus and any(record.cells):
        too_many = record.text.rstrip("\r\n") != join_cells(record.cells, header.separator)
    else:
        too_many = any(cell.strip() for cell in surplus)
    if too_many or _splits_a_caption(record, header):
        problem = "has more cells than the header" if surplus else "has a caption that runs into the next column"
        raise ValueError(
            f"Line {record.line} of {label} {problem}: {record.text.strip()!r:.100}. "
            f"Put quotation marks round any text that holds {header.separator!r}."
        )


def _splits_a_caption(record: Record, header: Header) -> bool:
    """As in `a.jpg,A dog, asleep`, which has a space after only that separator."""
    spaced = f"{header.separator} "
    if spaced not in record.text or spaced in header.text:
        return False
    for name, (cell, following) in zip(header.names, pairwise(record.cells), strict=False):
        is_split = following[:1].islower() and f"{cell}{spaced}{following}" in record.text
        if is_split and column_name(name) in ("caption", "text"):
            return cell[-1:].isalnum() and f"{spaced}{cell}" not in record.text
    return False
