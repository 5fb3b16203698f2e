"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LOG_LINES = 30


@contextmanager
def progress_bar(
    stage: str, unit: str, total: int, done: int, shown: bool
) -> Iterator[Callable[[int], object]]:
    """Gives a function that counts work as done. The bar shows the rate and the time left."""
    if not shown:
        yield lambda count: None
        return
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(
        desc=stage,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=total > 9999,
        smoothing=0.02,
        mininterval=0.2 if watched else _SECONDS_BETWEEN_LOG_LINES,
    ) as bar:
        yield bar.update
