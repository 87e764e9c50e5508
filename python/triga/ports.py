"""What one entry point takes and gives, once outputs may be bound or carried."""

from collections.abc import Mapping, Sequence

import numpy as np

from triga.errors import InvalidArgumentError
from triga.tensors import Array, Inputs, TensorInfo, arrange, positions_by_name


class Ports:
    def __init__(self, inputs: list[TensorInfo], outputs: list[TensorInfo]) -> None:
        self.inputs = inputs
        """What arrays are checked against. Only Session.resize_input changes its shapes."""
        self.carried_inputs: set[int] = set()
        self._outputs = outputs
        self._carried_outputs: set[int] = set()
        self._input_positions = positions_by_name(inputs)
        self._output_positions = positions_by_name(outputs)
        self._passed = list(range(len(inputs)))

    def carry(self, names: Mapping[str, str]) -> None:
        inputs, outputs = self._input_positions, self._output_positions
        self.carried_inputs = {inputs[name] for name in names.values() if name in inputs}
        self._carried_outputs = {outputs[name] for name in names if name in outputs}
        self._passed = [at for at in range(len(self.inputs)) if at not in self.carried_inputs]

    def arrange(self, inputs: Inputs) -> tuple[list[Array | None], dict[int, Array]]:
        """An array for each input that is not carried; and, by position, those given for others."""
        carried = {}
        if isinstance(inputs, Mapping):
            passed = {}
            for name, value in inputs.items():
                at = self._input_positions.get(name, -1)
                if at in self.carried_inputs:
                    (carried[at],) = arrange([value], [self.inputs[at]])
                else:
                    passed[name] = value
            inputs = passed
        arrays: list[Array | None] = [None] * len(self.inputs)
        checked = arrange(inputs, [self.inputs[at] for at in self._passed])
        for at, array in zip(self._passed, checked, strict=True):
            arrays[at] = array
        return arrays, carried

    def targets(
        self, outputs: Mapping[str, Array] | Sequence[Array | None]
    ) -> dict[int, Array | None]:
        """By position, the outputs that need no new array: the bound ones, and None if carried."""
        names = [info.signature_name or info.name for info in self._outputs]
        if isinstance(outputs, Mapping):
            for name in outputs.keys() - self._output_positions.keys():
                raise InvalidArgumentError(f"there is no output '{name}'; the model gives {names}")
            bound = {self._output_positions[name]: array for name, array in outputs.items()}
        elif isinstance(outputs, np.ndarray) or len(outputs) not in (0, len(names)):
            raise InvalidArgumentError(f"outputs go in a dict, or in a list like {names}")
        else:
            bound = {at: array for at, array in enumerate(outputs) if array is not None}
        for at, array in bound.items():
            _check_writable(array, self._outputs[at])
        return {**dict.fromkeys(self._carried_outputs), **bound}


def _check_writable(array: Array, info: TensorInfo) -> None:
    if not isinstance(array, np.ndarray) or array.dtype != info.dtype:
        raise InvalidArgumentError(f"output '{info.name}' needs an array of {info.type}")
    if not array.flags.carray:
        raise InvalidArgumentError(
            f"output '{info.name}' needs an array that is writable, aligned and row-major"
        )
