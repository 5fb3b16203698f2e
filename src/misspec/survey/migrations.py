"""Rows of results that an earlier release stored, in today's form."""

import re

from misspec.survey.schema import Row, completed_row


def upgraded_row(row: Row) -> Row:
    """Columns that the row's release lacked are blank."""
    if "dropped_by_reason" not in row:  # 0.1.0 kept these counts only as text.
        counts = re.findall(r"([\w-]+)=(\d+)", row["dropped"])
        row = row | {"dropped_by_reason": {reason: int(count) for reason, count in counts}}
    return completed_row(row)
