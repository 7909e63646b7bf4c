"""Files that a URL names. fsspec is imported only when one is met."""

from statekit._remote.locations import Location, StorageOptions, locate, resolved
from statekit._remote.uploads import put, replacing

__all__ = ["Location", "StorageOptions", "locate", "put", "replacing", "resolved"]
