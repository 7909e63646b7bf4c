"""Dask workers each update and save their part of a model, and one index loads the whole.

Usage: dask_shards.py FOLDER

It starts two worker processes on this machine. On a cluster, FOLDER must be one that all share.
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client

import statekit


def make_model(layers: int = 4, width: int = 256) -> statekit.Scope:
    """Every worker needs the embedding. Each layer is `layerwise_parallel`: one worker has it."""
    model = statekit.Scope()
    random = np.random.default_rng(0)
    for name in ["embedding", *(f"layers.{number}" for number in range(layers))]:
        value = random.random((width, width), np.float32)
        parameter = statekit.ParamValue(name, layerwise_parallel=name != "embedding", value=value)
        model.create_var(name).set(parameter)
    return model


def parameters(scope: statekit.Scope) -> dict[str, statekit.ParamValue]:
    return {name: variable.get() for name, variable in scope.local_vars().items()}


def split(model: statekit.Scope, count: int) -> list[statekit.Scope]:
    """A scope of layers for each worker. Their common parent has the other parameters."""
    common = statekit.Scope()
    parts = [common.new_scope() for _ in range(count)]
    for number, (name, parameter) in enumerate(parameters(model).items()):
        owner = parts[number % count] if parameter.layerwise_parallel else common
        owner.create_local_var(name).set(parameter)
    return parts


def update_and_save(part: statekit.Scope, rank: int, folder: Path) -> Path:
    """Runs on a worker. Only the first one saves what all of them have."""
    shard = {}
    for name, parameter in parameters(part).items():
        # A task may not change its arguments: dask may use them again.
        updated = np.asarray(parameter.value) / 2
        shard[name] = statekit.ParamValue(name, layerwise_parallel=True, value=updated)
    if rank == 0:
        shard |= parameters(part.root())
    path = folder / f"model-{rank}.sk"
    statekit.save(path, shard)
    return path


def save_from_workers(client: Client, model: statekit.Scope, folder: Path) -> Path:
    folder.mkdir(parents=True)  # A new folder, so that no index ever lists a mix of two saves.
    workers = sorted(client.nthreads())
    tasks = []
    for rank, part in enumerate(split(model, len(workers))):
        # The scope travels with its parent, and the tensors beside the pickle.
        sent = client.scatter(part, workers=[workers[rank]], hash=False)
        tasks.append(client.submit(update_and_save, sent, rank, folder, workers=[workers[rank]]))
    index = folder / "model.index.json"
    statekit.save_index(index, client.gather(tasks))
    return index


def local_client() -> Client:
    # No dashboard, and every port is one on the loopback address that the system picks.
    return Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def main(folder: Path) -> None:
    with local_client() as client:
        index = save_from_workers(client, make_model(), folder.resolve())
    for name, parameter in statekit.load(index).items():
        print(f"{name}: {parameter.value.shape}, layerwise_parallel={parameter.layerwise_parallel}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Saves a model from two dask workers.")
    parser.add_argument("folder", type=Path, help="one that does not exist yet")
    main(parser.parse_args().folder)
