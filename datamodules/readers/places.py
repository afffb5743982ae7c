"""Places that are written as WKT points, or on a projected grid, as degrees of WGS 84."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.tables.cells import Table

_NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
WKT_POINT = (
    rf"(?i)^\s*(?:SRID=(?P<srid>\d+);\s*)?(?:MULTI)?POINT\s*Z?M?\s*\(+\s*"
    rf"(?P<x>{_NUMBER})\s+(?P<y>{_NUMBER})(?:\s+{_NUMBER})*\s*\)+\s*$"
)
_MARGIN_DEGREES = 3  # a grid is often used somewhat beyond its own area


def of_points(table: Table, name: str, crs: str | None) -> np.ndarray:
    """(2, rows) latitudes and longitudes from `POINT (x y)`. A point's own SRID wins over `crs`."""
    parts = pc.extract_regex(table.columns[name], WKT_POINT)
    x, y = (pc.struct_field(parts, axis).cast(pa.float64()).to_numpy() for axis in "xy")
    stated = set(pc.struct_field(parts, "srid").unique().to_pylist()) - {"", None}
    if len(stated) > 1:
        raise UserError(f"{table.where} mixes points of several SRIDs. Save them in one.")
    if crs := f"EPSG:{stated.pop()}" if stated else crs:
        return of_grid(x, y, crs, table.where)
    if (abs(x) > 180).sum() > (abs(x) <= 180).sum():
        return of_grid(x, y, None, table.where)
    return np.stack([y, x])


def of_grid(x: np.ndarray, y: np.ndarray, crs: str | None, where: str) -> np.ndarray:
    """(2, rows) latitudes and longitudes. A place outside the grid's area is NaN."""
    if not crs:
        raise UserError(f"{where} has places on a grid. Name it, as in data.crs=EPSG:27700.")
    import pyproj

    try:
        grid = pyproj.CRS.from_user_input(crs)
        to_degrees = pyproj.Transformer.from_crs(grid, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise UserError(
            f"data.crs={crs[:80]} is no coordinate system. Give its code, as in EPSG:27700."
        ) from None
    known = ~np.isnan(x + y) & ((x != 0) | (y != 0))
    longitude, latitude = to_degrees.transform(x, y)
    west, south, east, north = grid.area_of_use.bounds if grid.area_of_use else (-180, -90, 180, 90)
    with np.errstate(invalid="ignore"):
        # An area may cross the 180th meridian.
        width = (east - west if east > west else east - west + 360) + 2 * _MARGIN_DEGREES
        inside = (longitude - west + _MARGIN_DEGREES) % 360 <= width
    inside &= known & (latitude >= south - _MARGIN_DEGREES) & (latitude <= north + _MARGIN_DEGREES)
    # Degrees, kilometres, or 350.433 with a thousands point would lie near one of the grid's axes.
    near_axis = grid.is_projected & (np.fmin(abs(x), abs(y)) < 1000)
    if (inside & ~near_axis).sum() < known.sum() / 2:
        raise UserError(
            f"Most places in {where} do not fit {crs} ({grid.name}). Check data.crs, that easting "
            "and northing are not swapped, and that they are in its unit, without thousands marks."
        )
    return np.where(inside, [latitude, longitude], np.nan)
