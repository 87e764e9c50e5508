"""Memory that a CompiledModel reads and writes where it lies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from triga import _core
from triga.errors import Error, InvalidArgumentError
from triga.tensors import Array

__all__ = ["TensorBuffer"]

_CACHE_LINE = 64


class TensorBuffer:
    """So many bytes: as in LiteRT, `write` and `read` convert nothing, and may cover a part."""

    def __init__(self, content: Array, type: str, shape: Sequence[int]) -> None:
        self._details = {"dtype": type, "shape": list(shape)}
        self._bytes: Array | None = content
        self._native: _core.Buffer | None = _core.Buffer(content, list(shape))

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> "TensorBuffer":
        """Works in the array's own memory, unless that is read-only or not aligned."""
        _check(data_array)
        if not data_array.flags.c_contiguous:
            raise InvalidArgumentError("the array must be C-contiguous to be used with no copy")
        array = data_array if data_array.flags.behaved else data_array.copy()
        return cls(_as_bytes(array), array.dtype.name, [array.size])

    def write(self, data_array: Array) -> None:
        _check(data_array)
        self._first(data_array.nbytes)[:] = _as_bytes(np.ascontiguousarray(data_array))

    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        result = np.empty(num_elements, output_dtype)
        _check(result)
        _as_bytes(result)[:] = self._first(result.nbytes)
        return result

    def get_tensor_details(self) -> dict[str, Any]:
        self._first(0)
        return dict(self._details)

    def destroy(self) -> None:
        self._bytes = self._native = None

    @property
    def capsule(self) -> _core.Buffer:
        """What a run takes. It is Triga's own, and of no use to LiteRT's C API."""
        if self._native is None:
            raise InvalidArgumentError("the TensorBuffer has been destroyed")
        return self._native

    def _first(self, count: int) -> Array:
        if self._bytes is None:
            raise Error("the TensorBuffer has been destroyed")
        if count > self._bytes.size:
            raise Error(f"{count} bytes are more than the TensorBuffer's {self._bytes.size}")
        return self._bytes[:count]


def zeros(size: int) -> Array:
    """`size` bytes that start on a cache line, so that no vector load straddles two."""
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size]


def _as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _check(array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise InvalidArgumentError(f"expected a NumPy array, not {type(array).__name__}")
    # NumPy's default type is refused, as LiteRT does: it is nearly always a forgotten conversion.
    if array.dtype == np.float64 or array.dtype.kind in "OSUMm" or not array.dtype.isnative:
        raise InvalidArgumentError(f"a TensorBuffer does not take {array.dtype}")
