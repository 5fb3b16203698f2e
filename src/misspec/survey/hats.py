"""Results in the form that LSDB needs of a catalogue's partition."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from misspec.io.curves.conventions import POSITIONS
from misspec.io.tables.table import simplified
from misspec.io.values import is_from

if TYPE_CHECKING:
    import pandas as pd

_SPATIAL_INDEX = "_healpix_29"


def as_hats_partition(
    found: "pd.DataFrame", partition: "pd.DataFrame", named: Mapping[str, str]
) -> "pd.DataFrame":
    """The results with the partition's index and names of the position; unchanged if not HATS."""
    if not (is_from(partition, "nested_pandas") and partition.index.name == _SPATIAL_INDEX):
        return found
    present = {simplified(name): name for name in partition.columns}
    names = {}
    for axis, usual in POSITIONS.items():
        keys = map(simplified, [named[axis]] if axis in named else usual)
        if not (name := next(filter(None, map(present.get, keys)), None)):
            return found
        names[axis] = name
    found = found.rename(columns=names).astype(partition.dtypes[list(names.values())].to_dict())
    places = partition[list(names.values())].reset_index().drop_duplicates(list(names.values()))
    placed = found.merge(places, how="left").set_index(_SPATIAL_INDEX)
    return type(partition)(placed.sort_index(kind="stable"))
