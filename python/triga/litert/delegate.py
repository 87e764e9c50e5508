"""LiteRT's external delegates, as backends."""

import ctypes
import os
from collections.abc import Mapping

from triga.errors import InvalidArgumentError
from triga.model import StrPath


class Delegate:
    """Made by `load_delegate`. `backend` is its name, for the `backends` of a triga.Session."""

    def __init__(self, library: StrPath, options: Mapping[str, object] | None = None) -> None:
        ctypes.CDLL(os.fspath(library))  # Raises OSError, as LiteRT does.
        pairs = [("delegate", os.fspath(library)), *(options or {}).items()]
        for key, value in pairs:
            if ":" in key or "=" in key + str(value).partition(":")[2]:
                raise InvalidArgumentError(f"cannot pass {key}={value} to a delegate")
        self.backend = "litert:" + ":".join(f"{key}={value}" for key, value in pairs)


def load_delegate(library: StrPath, options: Mapping[str, object] | None = None) -> Delegate:
    return Delegate(library, options)
