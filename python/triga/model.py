"""A loaded model."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from triga import _core
from triga.errors import InvalidArgumentError
from triga.metadata import Metadata, TensorMetadata
from triga.tensors import Array, TensorInfo

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview
# Takes an array for each input, and returns one array, or a sequence with one for each output.
Callback = Callable[..., Array | Sequence[ArrayLike]]

_SINGLE_FILE_IDENTIFIERS = (b"TFL3", b"CIR0")


class Model:
    """A validated model. It never changes, and its sessions share its packed weights.

    `source` is a path, as the `triga` command takes it, or the content of a model's one file.
    `limits` may set memory_bytes, operators, tensors, nesting and loop_iterations.
    `custom_operators` (by custom code) and `parts` (by file name or label) run Python in place of
    an operator or of a whole part; their outputs keep the shapes that the file declares. For
    debugging, `output_all_tensors` adds every constant and result of the main graph to its outputs.
    """

    def __init__(
        self,
        source: Source,
        *,
        limits: Mapping[str, int] | None = None,
        custom_operators: Mapping[str, Callback] | None = None,
        parts: Mapping[str, Callback] | None = None,
        output_all_tensors: bool = False,
    ) -> None:
        self._output_all_tensors = output_all_tensors
        self._limits = dict(limits or {})
        self._custom_operators = dict(custom_operators or {})
        self._parts = dict(parts or {})
        self._source: Path | bytes
        if isinstance(source, bytes | bytearray | memoryview):
            self._source = bytes(source)
            self._native = _core.Model.from_bytes(self._source, self._options())
        else:
            self._source = Path(source).absolute()
            self._native = _core.Model.open(os.fsencode(source), self._options())

    @property
    def signatures(self) -> list[str]:
        """The keys of the named entry points. An empty key always means the main graph."""
        return self._native.signatures()

    @property
    def metadata(self) -> Metadata | None:
        """The file's TFLITE_METADATA with its labels, or what an ONNX file says of itself."""
        fields = self._native.metadata()
        if fields is None:
            return None
        inputs, outputs = ([TensorMetadata(*tensor) for tensor in side] for side in fields[-2:])
        return Metadata._make([*fields[:-2], inputs, outputs])

    def inputs(self, signature: str = "") -> list[TensorInfo]:
        return [TensorInfo(**fields) for fields in self._native.inputs(signature)]

    def outputs(self, signature: str = "") -> list[TensorInfo]:
        return [TensorInfo(**fields) for fields in self._native.outputs(signature)]

    def tensors(self, signature: str = "") -> list[TensorInfo]:
        return [TensorInfo(**fields) for fields in self._native.tensors(signature)]

    def subgraphs(self) -> list[list[TensorInfo]]:
        """The tensors of every subgraph of the file."""
        return [[TensorInfo(**fields) for fields in graph] for graph in self._native.subgraphs()]

    def __reduce__(self) -> tuple[Any, ...]:
        """A single file travels as its content, so the other machine need not have it."""
        source = self._source
        if isinstance(source, Path) and source.is_file():
            content = source.read_bytes()
            source = content if content[4:8] in _SINGLE_FILE_IDENTIFIERS else source
        rebuild = partial(
            Model,
            limits=self._limits,
            custom_operators=self._custom_operators,
            parts=self._parts,
            output_all_tensors=self._output_all_tensors,
        )
        return rebuild, (source,)

    def _options(self) -> _core.ModelOptions:
        options = _core.ModelOptions()
        options.output_all_tensors = self._output_all_tensors
        for name, value in self._limits.items():
            if not hasattr(options.limits, name):
                raise InvalidArgumentError(f"there is no limit '{name}'")
            setattr(options.limits, name, value)
        for code, function in self._custom_operators.items():
            options.add_operator(code, partial(_call, code, function))
        for name, function in self._parts.items():
            options.add_part(name, partial(_call, name, function))
        return options


def _call(name: str, function: Callback, inputs: list[Array], outputs: Sequence[Array]) -> None:
    returned = function(*inputs)
    results = returned if isinstance(returned, Sequence) else [returned]
    got, wanted = [np.shape(r) for r in results], [output.shape for output in outputs]
    if got != wanted:
        raise InvalidArgumentError(f"'{name}' returned the shapes {got}, not {wanted}")
    for output, result in zip(outputs, results, strict=True):
        np.copyto(output, result)
