"""ONNX Runtime's InferenceSession, on Triga. A program changes its import and nothing else:

from triga import onnxruntime

Options that steer ONNX Runtime's own optimizer or logging are accepted, and have no effect.
"""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from triga.errors import InvalidArgumentError
from triga.metadata import TensorMetadata
from triga.model import Model, Source
from triga.session import Session
from triga.tensors import Array, TensorInfo

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

_TYPE_NAMES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Takes any of ONNX Runtime's attributes. Only `intra_op_num_threads` counts; 0 means all."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    def add_session_config_entry(self, key: str, value: str) -> None:
        pass


class RunOptions:
    pass


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]
    """A free dimension is its name, or None."""


class ModelMetadata(NamedTuple):
    producer_name: str
    description: str
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Triga logs nothing."""


def _node_arg(info: TensorInfo, dimension_names: Sequence[str]) -> NodeArg:
    names = dict(enumerate(dimension_names))
    shape = [
        names.get(at) or None if dim < 0 else dim for at, dim in enumerate(info.declared_shape)
    ]
    return NodeArg(info.name, f"tensor({_TYPE_NAMES.get(info.type, info.type)})", shape)


def _node_args(infos: Sequence[TensorInfo], told: Sequence[TensorMetadata]) -> list[NodeArg]:
    names = [tensor.dimension_names for tensor in told] or [[]] * len(infos)
    return list(map(_node_arg, infos, names))


class InferenceSession:
    """Runs on the CPU, whichever providers are named. `session` is there for tuning."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        self.session = Session(Model(path_or_bytes), threads=self._options.intra_op_num_threads)
        self._positions = {info.name: at for at, info in enumerate(self.session.outputs())}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        for name in set(output_names or ()) - self._positions.keys():
            raise InvalidArgumentError(f"no output '{name}' among {list(self._positions)}")
        results = self.session.run(input_feed)
        return (
            [results[self._positions[name]] for name in output_names] if output_names else results
        )

    def get_inputs(self) -> list[NodeArg]:
        model = self.session.model
        return _node_args(model.inputs(), model.metadata.inputs if model.metadata else [])

    def get_outputs(self) -> list[NodeArg]:
        model = self.session.model
        return _node_args(model.outputs(), model.metadata.outputs if model.metadata else [])

    def get_modelmeta(self) -> ModelMetadata:
        told = self.session.model.metadata
        if told is None:
            return ModelMetadata("", "", {})
        return ModelMetadata(told.author, told.description, told.properties)

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_session_options(self) -> SessionOptions:
        return self._options
