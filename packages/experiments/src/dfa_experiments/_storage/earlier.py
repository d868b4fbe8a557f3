"""Keeping the results that `--remeasure` replaces, as a run folder inside the run folder."""

import itertools
from collections.abc import Collection

from dfa_experiments._storage.folder import Folder


def set_aside(folder: Folder, run_ids: Collection[str]) -> Folder | None:
    """Moves the finished ones of these runs, and returns where to. The caller holds the lock.

    The config goes first and each run moves by one rename, so a kill loses nothing.
    """
    config = folder.config()
    runs = (
        [r for r in config.runs if r.id in run_ids and folder.is_finished(r.id)] if config else []
    )
    if config is None or not runs:
        return None
    places = (folder.earlier / str(number) for number in itertools.count(1))
    earlier = Folder(next(place for place in places if not place.exists()))
    earlier.write_config(config.model_copy(update={"runs": runs}))
    for run in runs:
        earlier.run(run.id).parent.mkdir(exist_ok=True)
        folder.run(run.id).rename(earlier.run(run.id))
    return earlier
