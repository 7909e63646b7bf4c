"""Files that a URL names. fsspec is imported only when one is met."""

from statekit._remote.locations import Location, StorageOptions, is_url, locate
from statekit._remote.uploads import put, replacing

__all__ = ["Location", "StorageOptions", "is_url", "locate", "put", "replacing"]
