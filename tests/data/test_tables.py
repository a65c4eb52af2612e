"""The one CSV reader gives back whatever a spreadsheet or we have written."""

import csv
import io
import random

from hf_prompt_caption.tables import escape_formula, find_header, read_records, unescape_formula

PIECES = ["a", "Dog", "é", ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "=", "-1", "@", "b c"]


def test_any_cells_are_read_back_in_any_dialect():
    chance = random.Random(0)
    for _ in range(300):
        rows = [["File Name", "my\nnotes", "caption"]]
        rows += [["".join(chance.choices(PIECES, k=chance.randrange(5))) for _ in range(3)] for _ in range(3)]
        text = io.StringIO(newline="")
        text.write(chance.choice(["", "\ufeff", "My photos\r\n\r\n"]))
        quoting = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.writer(text, delimiter=chance.choice(",;\t|"), quoting=quoting)
        writer.writerows(map(escape_formula, row) for row in rows)
        text.seek(0)
        lines = text.readlines()
        header = find_header(lines, ["file_name"], least_columns=2)
        records = read_records(lines, header, "the table", exact=True)
        assert [header.names, *([*map(unescape_formula, record.cells)] for record in records)] == rows
