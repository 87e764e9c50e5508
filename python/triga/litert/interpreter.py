"""LiteRT's Interpreter, on Triga. A program changes its import and nothing else:

from triga.litert.interpreter import Interpreter

Errors are of the classes that LiteRT raises. Inputs, outputs and variables can be read.
"""

import enum
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from triga.errors import Error, FileError, InvalidArgumentError
from triga.litert.delegate import Delegate, load_delegate
from triga.model import Model, StrPath
from triga.session import Session
from triga.tensors import Array, TensorInfo, dense, fits

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """BUILTIN_REF picks the `reference` backend, and the others all mean Triga's default."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _details(info: TensorInfo) -> Details:
    per_tensor = len(info.scales) == 1
    return {
        "name": info.name,
        "index": info.index,
        "shape": np.array(info.shape, np.int32),
        "shape_signature": np.array(
            info.declared_shape if -1 in info.declared_shape else info.shape, np.int32
        ),
        "dtype": np.int8 if info.type in ("int2", "int4", "uint4") else info.dtype.type,
        "quantization": (info.scales[0], info.zero_points[0]) if per_tensor else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(info.scales, np.float32),
            "zero_points": np.array(info.zero_points, np.int32),
            "quantized_dimension": info.quantized_axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


def _by_signature_name(infos: Sequence[TensorInfo]) -> dict[str, int]:
    """The positions of those that the signature names, in the order that LiteRT lists them."""
    pairs = ((name, at) for at, i in enumerate(infos) for name in (i.signature_name, *i.aliases))
    return dict(sorted(pair for pair in pairs if pair[0]))


def _zero_variables(session: Session, key: str, variables: Sequence[TensorInfo]) -> None:
    """LiteRT does so whenever it allocates tensors anew. Resource variables keep their values."""
    for info in variables:
        session.variable(info.index, signature=key).fill(next(iter(info.zero_points), 0))


class SignatureRunner:
    """Called with an array for each input name; resizes the inputs to fit."""

    def __init__(self, interpreter: "Interpreter", signature_key: str) -> None:
        self._session, self._key = interpreter.session, signature_key
        if signature_key not in self._session.model.signatures:
            raise InvalidArgumentError(f"the model has no signature '{signature_key}'")
        self._infos = self._session.inputs(signature_key)
        self._inputs = _by_signature_name(self._infos)
        self._outputs = _by_signature_name(self._session.outputs(signature_key))
        self._variables = [i for i in self._session.model.tensors(signature_key) if i.is_variable]

    def __call__(self, **inputs: ArrayLike) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise InvalidArgumentError(
                f"{list(inputs)} given; signature '{self._key}' takes {list(self._inputs)}"
            )
        arrays = [
            dense(np.asarray(inputs[info.signature_name]), info)
            if info.signature_name
            else np.zeros(info.shape, info.dtype)
            for info in self._infos
        ]
        if self._variables:
            before = [info.shape for info in self._session.inputs(self._key)]
            if before != [array.shape for array in arrays]:
                _zero_variables(self._session, self._key, self._variables)
        results = self._session._native.run(self._key, arrays, {}, None)
        return {name: results[position] for name, position in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        infos = self._session.inputs(self._key)
        return {name: _details(infos[position]) for name, position in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        infos = self._session.outputs(self._key)
        return {name: _details(infos[position]) for name, position in self._outputs.items()}


class Interpreter:
    """Uses one thread unless told otherwise, as LiteRT does. `session` is there for tuning."""

    def __init__(
        self,
        model_path: StrPath | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise InvalidArgumentError("give exactly one of `model_path` and `model_content`")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise InvalidArgumentError(f"num_threads must be an int from 1, not {num_threads!r}")
        delegates = [d.backend for d in experimental_delegates or [] if isinstance(d, Delegate)]
        if len(delegates) < len(experimental_delegates or []):
            advice = "Triga ignores delegates that are not from triga.litert's load_delegate"
            warnings.warn(advice, RuntimeWarning, stacklevel=2)
        try:
            model = Model(source)
            self._output_count = len(model.outputs())
            if experimental_preserve_all_tensors:
                model = Model(source, output_all_tensors=True)
        except FileError as error:
            raise InvalidArgumentError(str(error)) from error
        plain = experimental_op_resolver_type.name == "BUILTIN_REF"
        backends = ["reference" if plain else "cpu", *delegates] if plain or delegates else []
        self.session = Session(model, threads=num_threads or 1, backends=backends)
        self._inputs = self.session.inputs()
        self._output_indices = [info.index for info in self.session.outputs()]
        # By tensor index. The session reads the inputs where they lie, and a run replaces the
        # outputs, so an array that `tensor` has given out never points to freed memory.
        self._arrays: dict[int, Array] = {}
        self._was_allocated = False
        self._allocated = False

    @cached_property
    def _tensors(self) -> list[list[TensorInfo]]:
        return self.session.model.subgraphs()

    def num_subgraphs(self) -> int:
        return len(self._tensors)

    def allocate_tensors(self) -> None:
        for position, info in enumerate(self._inputs):
            self.session.resize_input(position, info.shape)
        try:
            self.session.prepare()
        except ValueError as error:
            raise Error(str(error)) from error
        for info in [*self.session.outputs(), *self._inputs]:
            if info.index not in self._arrays or self._arrays[info.index].shape != info.shape:
                self._arrays[info.index] = np.zeros(info.shape, info.dtype)
        if self._was_allocated and not self._allocated:
            _zero_variables(self.session, "", [i for i in self._tensors[0] if i.is_variable])
        self._allocated = self._was_allocated = True

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Any other tensor may be resized too, and `allocate_tensors` then infers its shape."""
        info, shape = self._info(input_index), tuple(np.array(tensor_size, np.int32).tolist())
        if strict and not fits(shape, info.declared_shape):
            raise Error(f"tensor '{info.name}' is declared {info.declared_shape}, not {shape}")
        for position, given in enumerate(self._inputs):
            if given.index == input_index:
                self.session.resize_input(position, shape)
                self._inputs[position] = self.session.inputs()[position]
        self._allocated = self._allocated and shape == info.shape

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        info = self._info(tensor_index)
        array = np.asarray(value)
        if array.dtype.type != info.dtype.type or array.shape != info.shape:
            raise InvalidArgumentError(
                f"tensor '{info.name}' is {info.type}{list(info.shape)}, "
                f"not {array.dtype}{list(array.shape)}"
            )
        np.copyto(self._array(tensor_index), array)

    def invoke(self) -> None:
        if not self._allocated:
            raise Error("call allocate_tensors() before invoke()")
        inputs = [self._arrays[info.index] for info in self._inputs]
        results = self.session._native.run("", inputs, {}, None)
        self._arrays.update(zip(self._output_indices, results, strict=True))

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        if subgraph_index != 0:
            raise InvalidArgumentError("only the tensors of subgraph 0 can be read")
        return self._array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's current array, with no copy."""
        return lambda: self._array(tensor_index)

    def reset_all_variables(self) -> None:
        self.session.reset_state()

    def get_input_details(self) -> list[Details]:
        return [_details(info) for info in self._inputs]

    def get_output_details(self) -> list[Details]:
        return [_details(info) for info in self.session.outputs()[: self._output_count]]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise InvalidArgumentError(f"there is no subgraph {subgraph_index}")
        ports = [*self.session.outputs(), *self._inputs] if subgraph_index == 0 else []
        current = {info.index: info for info in ports}
        infos = [current.get(info.index, info) for info in self._tensors[subgraph_index]]
        return [_details(info) for info in infos if info.type != "opaque"]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        model = self.session.model
        return {
            key: {
                "inputs": list(_by_signature_name(model.inputs(key))),
                "outputs": list(_by_signature_name(model.outputs(key))),
            }
            for key in model.signatures
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = self.session.model.signatures
        if signature_key is None and len(keys) != 1:
            raise InvalidArgumentError(f"name one of the model's {len(keys)} signatures: {keys}")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    def _info(self, tensor_index: int) -> TensorInfo:
        for info in self._inputs:
            if info.index == tensor_index:
                return info
        if not 0 <= tensor_index < len(self._tensors[0]):
            raise InvalidArgumentError(f"there is no tensor {tensor_index}")
        outputs = (info for info in self.session.outputs() if info.index == tensor_index)
        return next(outputs, self._tensors[0][tensor_index])

    def _array(self, tensor_index: int) -> Array:
        if not self._allocated:
            raise InvalidArgumentError("tensors are unallocated: call allocate_tensors() first")
        if int(tensor_index) in self._arrays:
            return self._arrays[int(tensor_index)]
        if self._info(tensor_index).is_variable:
            return self.session.variable(int(tensor_index))
        raise InvalidArgumentError(
            f"tensor {tensor_index} is kept only with experimental_preserve_all_tensors=True"
        )
