"""Upper-limit and significance maps, from images of counts and background.

`compute_limits` takes arrays. `write_limits` takes FITS files of any size, and needs astropy.
"""

from countlimits.maps.apertures import MAX_RADIUS
from countlimits.maps.limits import LimitMaps, compute_limits
from countlimits.maps.output import write_limits

__all__ = ["MAX_RADIUS", "LimitMaps", "compute_limits", "write_limits"]
