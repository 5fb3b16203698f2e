"""Small pieces of prose."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def printable(text: str) -> str:
    """Users' text with each character that a terminal would act on spelt out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
