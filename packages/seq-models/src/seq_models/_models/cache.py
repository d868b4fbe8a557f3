"""What a model remembers of the tokens that it has read."""

from torch import Tensor

from seq_models._base.errors import ModelError


class Cache:
    """Lets a built-in model read a sequence in pieces: `model(piece, cache=cache)`.

    Start each batch with a new `Cache()`. A recurrent model keeps its last state, so a token
    costs O(1). A transformer keeps its keys and values, so a token costs O(T). For inference:
    there is no dropout and no gradient.

    Attributes:
        length: how many tokens of each row have been read.
    """

    def __init__(self) -> None:
        self.length = 0
        self._user: tuple[object, int] | None = None
        self._kept: dict[tuple[object, str], Tensor] = {}

    def _claim(self, model: object, rows: int) -> None:
        if self.length and self._user != (model, rows):
            raise ModelError("This cache is of another model or batch size. Start a new Cache().")
        self._user = (model, rows)

    def _get(self, layer: object, name: str) -> Tensor | None:
        return self._kept.get((layer, name))

    def _set(self, layer: object, name: str, value: Tensor) -> None:
        self._kept[layer, name] = value

    def _append(self, layer: object, name: str, rows: Tensor) -> Tensor:
        """Add rows [R, B, t, H, D] and return all so far. Room doubles, so this is O(t)."""
        end = self.length + rows.shape[2]
        room = self._get(layer, name)
        if room is None or room.shape[2] < end:
            runs, batch, _, heads, size = rows.shape
            # Each head's rows lie together, as attention reads them.
            larger = rows.new_empty(runs, batch, heads, 2 * end, size).transpose(2, 3)
            if room is not None:
                larger[:, :, : self.length] = room[:, :, : self.length]
            room = larger
            self._set(layer, name, room)
        room[:, :, self.length : end] = rows
        return room[:, :, :end]
