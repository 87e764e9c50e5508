"""Runs .tflite, .circle and .onnx models on all the processors of a device.

session = triga.Session("model.tflite")
(scores,) = session.run([image])
"""

import os
from typing import NamedTuple

from triga._libraries import explain_missing_library, find_vendor_libraries

try:
    from triga import _core
except ImportError as error:
    if advice := explain_missing_library(str(error)):
        raise ImportError(advice) from error
    raise

from triga.errors import (
    CancelledError,
    DeadlineError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidModelError,
    LimitError,
    UnsupportedError,
)
from triga.metadata import Metadata, TensorMetadata
from triga.model import Model
from triga.options import Options
from triga.parts import Part, Partition, Pipeline, partition
from triga.session import Contender, PrecisionResult, Session, TuneResult
from triga.tensors import TensorInfo

__all__ = [
    "Backend",
    "CancelledError",
    "Contender",
    "DeadlineError",
    "Error",
    "FileError",
    "InvalidArgumentError",
    "InvalidModelError",
    "LimitError",
    "Metadata",
    "Model",
    "Options",
    "Part",
    "Partition",
    "Pipeline",
    "PrecisionResult",
    "Session",
    "TensorInfo",
    "TensorMetadata",
    "TuneResult",
    "UnsupportedError",
    "backends",
    "partition",
]
__version__ = _core.version

for _backend, _library in find_vendor_libraries().items():
    _core.set_library_path(_backend, os.fsencode(_library))


class Backend(NamedTuple):
    id: str
    available: bool
    detail: str
    """Its hardware; or why it is absent, and how to get it."""


def backends() -> list[Backend]:
    """Tries every built-in backend, which loads their libraries and drivers."""
    return [Backend(*fields) for fields in _core.list_backends()]
