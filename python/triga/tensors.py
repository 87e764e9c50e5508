"""Descriptions of tensors, and the checks that arrays pass before a model reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from triga.errors import InvalidArgumentError, UnsupportedError

Array = NDArray[Any]
Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike]

_STAND_INS = {"bfloat16": "uint16", "resource": "int32"}


@dataclass(frozen=True)
class TensorInfo:
    name: str
    signature_name: str
    """What the signature calls it; empty where the model has no signatures."""
    index: int
    """Its place in the tensor list of the file's subgraph."""
    type: str
    shape: tuple[int, ...]
    declared_shape: tuple[int, ...]
    """The file's shape, with -1 for the dimensions that are free to change."""
    scales: tuple[float, ...]
    """real = scale * (stored - zero_point): none, one, or one per index of `quantized_axis`."""
    zero_points: tuple[int, ...]
    quantized_axis: int
    is_variable: bool = False
    aliases: tuple[str, ...] = ()
    """Further names that the signature gives it."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so that travels as its bits in uint16."""
        try:
            return np.dtype(_STAND_INS.get(self.type, self.type))
        except TypeError:
            message = f"'{self.name}' is of type {self.type}, which NumPy lacks"
            raise UnsupportedError(message) from None


def positions_by_name(infos: Sequence[TensorInfo]) -> dict[str, int]:
    """By signature name, or else by tensor name. The lowest position wins."""
    positions: dict[str, int] = {}
    by_signature = [(info.signature_name, *info.aliases) for info in infos]
    for lists in (by_signature, [(info.name,) for info in infos]):
        for position, names in enumerate(lists):
            for name in filter(None, names):
                positions.setdefault(name, position)
    return positions


def position_of(name: str, infos: Sequence[TensorInfo]) -> int:
    position = positions_by_name(infos).get(name)
    if position is None:
        raise InvalidArgumentError(f"there is no input '{name}'; the model takes {_names(infos)}")
    return position


def arrange(inputs: Inputs, infos: Sequence[TensorInfo]) -> list[Array]:
    """In the model's order, checked, and copied only where their memory layout demands it."""
    values = _in_order(inputs, infos) if isinstance(inputs, Mapping) else inputs
    if isinstance(values, np.ndarray):
        raise InvalidArgumentError("inputs go in a list or a dict, even a single array")
    if len(values) != len(infos):
        raise InvalidArgumentError(f"{len(values)} inputs given; the model takes {_names(infos)}")
    return [_conform(value, info) for value, info in zip(values, infos, strict=True)]


def dense(array: Array, info: TensorInfo) -> Array:
    """Row-major, aligned and in the host's byte order. Its type must be the tensor's."""
    if array.dtype == info.dtype:
        flags = array.flags
        if flags.c_contiguous and flags.aligned:
            return array
    elif array.dtype.newbyteorder() != info.dtype:
        raise InvalidArgumentError(f"input '{info.name}' is {info.type}, not {array.dtype}")
    return np.array(array, info.dtype, order="C")


def fits(shape: Sequence[int], declared: Sequence[int]) -> bool:
    return len(shape) == len(declared) and all(
        wanted in (-1, dim) for dim, wanted in zip(shape, declared, strict=True)
    )


def _names(infos: Sequence[TensorInfo]) -> list[str]:
    return [info.signature_name or info.name for info in infos]


def _in_order(inputs: Mapping[str, ArrayLike], infos: Sequence[TensorInfo]) -> list[ArrayLike]:
    positions = positions_by_name(infos)
    by_position = {
        positions[name] if name in positions else position_of(name, infos): value
        for name, value in inputs.items()
    }
    if not len(by_position) == len(inputs) == len(infos):
        raise InvalidArgumentError(f"{list(inputs)} given; the model takes {_names(infos)}")
    return [by_position[position] for position in range(len(infos))]


def _conform(value: ArrayLike, info: TensorInfo) -> Array:
    array = np.asarray(value)
    # Python's numbers have no width of their own, but a fraction is never cut to an integer.
    untyped = array is not value and not hasattr(value, "dtype")
    if untyped and (array.dtype.kind in "biu" or info.dtype.kind in "fc"):
        array = np.asarray(value, info.dtype)
    array = dense(array, info)
    if array.shape != info.shape and not fits(array.shape, info.declared_shape):
        raise InvalidArgumentError(
            f"input '{info.name}' has shape {list(info.declared_shape)}, not {list(array.shape)} "
            "(resize_input overrides the model's shape)"
        )
    return array
