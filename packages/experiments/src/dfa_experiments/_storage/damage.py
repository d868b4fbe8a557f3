"""Setting aside what a power cut or a failing disk has damaged, so that it is made again."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from dfa_experiments._base.errors import warn
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD, damage_to_model
from dfa_experiments._storage.folder import Folder


def set_aside_damaged(folder: Folder, models: Iterable[str], device: str) -> None:
    """Looks at every result, and at the models with these keys. The caller holds the lock."""
    for own in (folder, *folder.earlier_folders()):
        for place in sorted(path.parent for path in own.path.glob("runs/*/result.json")):
            if file := own.damage_to_run(place.name):
                _move(folder, place, file)
    for key in models:
        place = folder.models / key
        if file := damage_to_model(place):
            _move(folder, place, file)
        if not (place / RECORD).is_file() and (file := cache.set_aside_if_damaged(key, device)):
            warn(f"{file} is damaged. It is set aside, and the model is trained again.")


def _move(folder: Folder, place: Path, file: Path) -> None:
    names = (folder.damaged / f"{place.name}-{number}" for number in itertools.count(1))
    target = next(name for name in names if not name.exists())
    target.parent.mkdir(exist_ok=True)
    place.rename(target)
    warn(f"{file} is damaged. Its folder is now {target}, and is made again where it is needed.")
