"""Plug-ins with which ``torch.distributed.checkpoint`` stores each rank's boxes as ``.sk`` files.

Use them in pairs:

    dcp.save(state, storage_writer=StorageWriter(folder), planner=SavePlanner())
    dcp.load(state, storage_reader=StorageReader(folder), planner=LoadPlanner())

Nothing is pickled, and everything has a checksum. `statekit.load` gives the folder as one state.
"""

from statekit.torch._planners import LoadPlanner, SavePlanner
from statekit.torch._reader import StorageReader
from statekit.torch._writer import StorageWriter

__all__ = ["LoadPlanner", "SavePlanner", "StorageReader", "StorageWriter"]

# Pickles, signatures and messages then name each class as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__
del _name
