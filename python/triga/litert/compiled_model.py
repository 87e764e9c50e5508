"""LiteRT's CompiledModel, on Triga.

A buffer that is given as both an input and an output is updated in place, which is how a language
model keeps its cache. Errors are of the classes that LiteRT raises.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from triga import _core
from triga.errors import Error, InvalidArgumentError
from triga.litert import tensor_buffer
from triga.litert.options import CpuKernelMode, CpuOptions, GpuOptions, HardwareAccelerator, Options
from triga.litert.tensor_buffer import TensorBuffer
from triga.model import Source, StrPath
from triga.session import Session
from triga.tensors import TensorInfo, fits

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "Options",
    "TensorBuffer",
]

# What LiteRT calls the main graph of a model without signatures, and its number for host memory.
_UNNAMED_SIGNATURE = "<placeholder signature>"
_HOST_MEMORY = 1


class _Signature(NamedTuple):
    key: str
    inputs: list[str]
    outputs: list[str]


def _devices(accelerators: HardwareAccelerator) -> list[str]:
    """The backends for those that this machine has. Warns of the others."""
    names = {HardwareAccelerator.GPU: "litert:gpu", HardwareAccelerator.NPU: "litert:npu"}
    wanted = [name for accelerator, name in names.items() if accelerators & accelerator]
    found = []
    for name, is_available, detail in _core.list_backends() if wanted else []:
        if name in wanted and is_available:
            found.append(name)
        elif name in wanted:
            warnings.warn(f"running without {name}: {detail}", RuntimeWarning, stacklevel=4)
    return found


class CompiledModel:
    """Made by `from_file` or `from_buffer`. `session` is there for tuning."""

    def __init__(
        self, source: Source, hardware_accel: HardwareAccelerator | None, options: Options | None
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise InvalidArgumentError("give `options` or `hardware_accel`, not both")
        options = options or Options(hardware_accel or HardwareAccelerator.CPU)
        cpu = options.cpu_options
        plain = cpu.kernel_mode == CpuKernelMode.REFERENCE
        devices = _devices(options.hardware_accelerators)
        self._session: Session | None = Session(
            source,
            threads=max(cpu.num_threads, 1),
            backends=["reference" if plain else "cpu", *devices] if plain or devices else [],
        )
        model = self._session.model
        self._signatures = {
            key or _UNNAMED_SIGNATURE: _Signature(
                key, _names(model.inputs(key)), _names(model.outputs(key))
            )
            for key in model.signatures or [""]
        }

    @classmethod
    def from_file(
        cls,
        model_path: StrPath,
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        return cls(model_path, hardware_accel, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        return cls(model_data, hardware_accel, options)

    def __enter__(self) -> "CompiledModel":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        self._session = None

    @property
    def session(self) -> Session:
        if self._session is None:
            raise Error("the CompiledModel is closed")
        return self._session

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            name: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for name, signature in self._signatures.items()
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        name = self._at(index).key or _UNNAMED_SIGNATURE
        return {"key": name, **self.get_signature_list()[name]}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        return list(self._signatures).index(key) if key in self._signatures else -1

    def is_fully_accelerated(self) -> bool:
        """Nothing is handed to a delegate, so nothing is left over from one."""
        return True

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return dict(zip(signature.inputs, map(_details, self._inputs(signature)), strict=True))

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return dict(zip(signature.outputs, map(_details, self._outputs(signature)), strict=True))

    def get_input_buffer_requirements(
        self, input_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        return _requirements(self._inputs(self._at(signature_index)), input_index)

    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        return _requirements(self._outputs(self._at(signature_index)), output_index)

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        signature = self._named(signature_key)
        return _buffer(self._inputs(signature)[_position(signature.inputs, input_name)])

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        signature = self._named(signature_key)
        return _buffer(self._outputs(signature)[_position(signature.outputs, output_name)])

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [_buffer(info) for info in self._inputs(self._at(signature_index))]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [_buffer(info) for info in self._outputs(self._at(signature_index))]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        signature = self._at(signature_index)
        info = _info_at(self._inputs(signature), input_index)
        if strict and not fits(dims, info.declared_shape):
            raise Error(f"input '{info.name}' is declared {info.declared_shape}, not {dims}")
        self.session.resize_input(input_index, dims, signature=signature.key)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        position = _position(self._named(signature_key).inputs, input_name)
        self.resize_input_tensor(position, dims, self.get_signature_index(signature_key), strict)

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        """An input that the map lacks is zeros."""
        key, inputs, outputs = self._named(signature_key)
        try:
            written = [output_map[name].capsule for name in outputs]
        except KeyError as missing:
            raise Error(f"there is no buffer for output {missing}") from None
        read = [input_map[name].capsule if name in input_map else None for name in inputs]
        self.session._native.run_on_buffers(key, read, written)

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        key, inputs, outputs = self._at(signature_index)
        if (len(input_buffers), len(output_buffers)) != (len(inputs), len(outputs)):
            raise Error(f"the signature needs a buffer for each of {inputs} and of {outputs}")
        self.session._native.run_on_buffers(
            key,
            [buffer.capsule for buffer in input_buffers],
            [buffer.capsule for buffer in output_buffers],
        )

    def _named(self, name: str) -> _Signature:
        if name and name not in self._signatures:
            raise InvalidArgumentError(f"no signature '{name}' among {list(self._signatures)}")
        return self._signatures[name] if name else self._at(0)

    def _at(self, index: int) -> _Signature:
        if not 0 <= index < len(self._signatures):
            raise Error(f"there is no signature {index}; there are {len(self._signatures)}")
        return list(self._signatures.values())[index]

    def _inputs(self, signature: _Signature) -> list[TensorInfo]:
        return self.session.inputs(signature.key)

    def _outputs(self, signature: _Signature) -> list[TensorInfo]:
        self.session.prepare(signature.key)
        return self.session.outputs(signature.key)


def _names(infos: Sequence[TensorInfo]) -> list[str]:
    return [info.signature_name or info.name for info in infos]


def _position(names: list[str], name: str) -> int:
    if name not in names:
        raise InvalidArgumentError(f"there is no '{name}' among {names}")
    return names.index(name)


def _info_at(infos: Sequence[TensorInfo], index: int) -> TensorInfo:
    if not 0 <= index < len(infos):
        raise Error(f"there is no tensor {index}; there are {len(infos)}")
    return infos[index]


def _details(info: TensorInfo) -> dict[str, Any]:
    return {"name": info.name, "index": info.index, "dtype": info.type, "shape": list(info.shape)}


def _size(info: TensorInfo) -> int:
    return math.prod(info.shape) * info.dtype.itemsize


def _requirements(infos: Sequence[TensorInfo], index: int) -> dict[str, Any]:
    return {"buffer_size": _size(_info_at(infos, index)), "supported_types": [_HOST_MEMORY]}


def _buffer(info: TensorInfo) -> TensorBuffer:
    return TensorBuffer(tensor_buffer.zeros(_size(info)), info.type, info.shape)
