"""Running, tuning and explaining a model."""

from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from triga import _core
from triga.errors import Error, InvalidArgumentError
from triga.model import Model, Source, StrPath
from triga.options import Options, choose, to_native
from triga.ports import Ports
from triga.tensors import Array, Inputs, TensorInfo, arrange, position_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Contender(NamedTuple):
    """A plan that was timed end to end."""

    name: str
    predicted_ms: float
    measured_ms: float
    chosen: bool


class PrecisionResult(NamedTuple):
    """What tuning on samples has traded."""

    gain: float
    error: float
    """The largest of any output, on the samples that were held out of the choice."""
    output: str
    samples: int
    held_out: int
    changed_classes: int | None
    layers: int
    narrowed_layers: int


class _Race(NamedTuple):
    contenders: list[Contender]
    from_cache: bool
    seconds: float


class TuneResult(_Race):
    """A tuple of three. `precision` is set beside those, after tuning on samples."""

    precision: PrecisionResult | None = None


class Session:
    """Runs a model, and holds its state, plans and working memory.

    Calls release the GIL. Threads that share a session take turns, so to run at once give each a
    session of one Model. With `nchw` and `as_float`, arrays are NCHW for the model's NHWC, and
    float32 for its quantized tensors. `tune` tunes at once, unless the plan is in the cache.

    Methods that take a `signature` use the session's own entry point without it. All entry points
    share the model's variables.
    """

    def __init__(
        self,
        model: Model | Source,
        *,
        tune: bool = False,
        nchw: bool = False,
        as_float: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        self._options = options
        self._format = (nchw, as_float)
        self._signature = options.get("signature") or ""
        self._native = _core.Session(self.model._native, to_native(options))
        self._ports: dict[str, Ports] = {}  # By entry point.
        self._carried: dict[str, str] = {}
        self._has_own_plan = bool(options.get("plan"))
        self._enter(None)
        if tune:
            self.tune()

    def inputs(self, signature: str | None = None) -> list[TensorInfo]:
        """With their current shapes."""
        return [TensorInfo(**fields) for fields in self._native.inputs(self._enter(signature))]

    def outputs(self, signature: str | None = None) -> list[TensorInfo]:
        """With the shapes of the last `prepare` or run."""
        return [TensorInfo(**fields) for fields in self._native.outputs(self._enter(signature))]

    def run(
        self,
        inputs: Inputs,
        *,
        signature: str | None = None,
        timeout: float | None = None,
        outputs: Mapping[str, Array] | Sequence[Array | None] = (),
    ) -> list[Array]:
        """Takes a list in the model's order, or a dict by name, and returns new arrays.

        Free dimensions follow the inputs. Past `timeout` seconds, raises DeadlineError. An
        array in `outputs`, by name or in the model's order, is filled and returned in place of a
        new one. It may be one of the inputs, which is then updated in place.
        """
        key = self._enter(signature)
        ports = self._ports[key]
        if isinstance(outputs, tuple) and not outputs and not self._carried:
            results = self._native.run(key, arrange(inputs, ports.inputs), {}, timeout)
        else:
            targets = ports.targets(outputs)
            made = self._native.run(key, self._arrange(key, inputs), targets, timeout)
            filled = (targets.get(position, result) for position, result in enumerate(made))
            results = [array for array in filled if array is not None]
        if self._has_own_plan:
            self._warn_of_plan(key)
        return results

    def carry(self, names: Mapping[str, str]) -> None:
        """Makes outputs the next run's inputs, as for a cache: `{output: input}`.

        That holds in every signature that has either name. The tensors stay in the session, start
        as zeros, and are left out of what `run` takes and returns. To set one, name it among the
        inputs; to get a copy, among the `outputs`.
        """
        try:
            for output, given in names.items():
                self._native.carry(self._signature, output, given)
                self._carried[output] = given
        finally:
            for ports in self._ports.values():
                ports.carry(self._carried)

    def resize_input(
        self, which: int | str, shape: Sequence[int], *, signature: str | None = None
    ) -> None:
        """Sets an input's shape, even where the model declares it fixed."""
        key = self._enter(signature)
        accepted = self._ports[key].inputs
        position = position_of(which, accepted) if isinstance(which, str) else which
        if not 0 <= position < len(accepted):
            raise InvalidArgumentError(f"there is no input {which}; there are {len(accepted)}")
        self._native.resize_input(key, position, list(shape))
        accepted[position] = self.inputs(key)[position]

    def prepare(self, signature: str | None = None) -> None:
        """Takes planning and weight packing out of the first run, and sets the outputs' shapes."""
        key = self._enter(signature)
        self._native.prepare(key)
        self._warn_of_plan(key)

    def cancel(self) -> None:
        """Ends another thread's run with CancelledError. The session stays usable."""
        self._native.cancel()

    def variable(self, tensor: int, *, signature: str | None = None) -> Array:
        """A variable tensor, such as an LSTM's state, by its index: an array to read or set."""
        return self._native.variable(self._enter(signature), tensor)

    def reset_state(self) -> None:
        """Returns all variables and carried tensors to their state before the first run."""
        self._native.reset_state(self._signature)

    def release_memory(self) -> None:
        """Gives back the working memory. Variables, plans and packed weights stay."""
        self._native.release_memory(self._signature)

    def tune(
        self,
        inputs: Inputs | None = None,
        *,
        budget: float = 10,
        use_cached: bool = True,
        progress: Callable[[str, float], object] | None = None,
        samples: Iterable[Inputs] | None = None,
        max_error: float = 0.01,
    ) -> TuneResult:
        """Measures for about `budget` seconds, and adopts and caches the fastest plan.

        It is for the shapes of `inputs`, or else the current ones. `progress` is told the phase
        and the share of the work done, and must not use the session.

        With `samples`, which are four or more typical inputs, it also chooses each layer's
        arithmetic. Each output's root-mean-square error on them stays within `max_error`, as a
        share of its size. That plan is not cached: keep it with `save_plan`.
        """
        infos = self._ports[self._signature].inputs
        given = [] if samples is None else [arrange(sample, infos) for sample in samples]
        if samples is not None and not given:
            raise InvalidArgumentError("tuning needs at least 4 samples, and has 0")
        arrays: Sequence[Array | None] = given[0] if given else []
        if inputs is not None:
            arrays = self._arrange(self._signature, inputs)
        contenders, from_cache, seconds, notes, traded = self._native.tune(
            self._signature, arrays, budget, use_cached, progress, given, max_error
        )
        self._has_own_plan = True
        for note in notes:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
        result = TuneResult([Contender(*fields) for fields in contenders], from_cache, seconds)
        result.precision = PrecisionResult(*traded) if traded else None
        return result

    def save_plan(self, path: StrPath) -> None:
        """Writes the current plan, for the `plan` option."""
        self._native.save_plan(self._signature, os.fspath(path))

    def explain(
        self, format: Literal["text", "json", "dot", "html"] = "text", *, measure: float = 0
    ) -> str:
        """Where each operator runs, and why; with `measure` seconds of runs beside that."""
        return self._native.explain(self._signature, choose(_core.ExplainFormat, format), measure)

    def verify(self, inputs: Inputs) -> str | None:
        """Describes the first kernel that differs from the `reference` backend, if any does."""
        return self._native.verify(self._signature, self._arrange(self._signature, inputs))

    @contextlib.contextmanager
    def trace(self, path: StrPath) -> Iterator[None]:
        """Writes the runs made inside the `with` block to a file for Perfetto."""
        self._native.start_trace(self._signature)
        try:
            yield
        finally:
            Path(path).write_text(self._native.stop_trace(self._signature), encoding="utf-8")

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy has the model, options, shapes and tuned plan, and fresh variables."""
        plan = None
        if self._has_own_plan:
            with tempfile.TemporaryDirectory() as folder:
                self.save_plan(Path(folder, "plan.json"))
                plan = Path(folder, "plan.json").read_bytes()
        shapes = {
            key: [
                (kept.shape, (kept if at in ports.carried_inputs else now).shape)
                for at, (kept, now) in enumerate(zip(ports.inputs, self.inputs(key), strict=True))
            ]
            for key, ports in self._ports.items()
        }
        return _restore, (self.model, self._format, self._options, shapes, plan), self._carried

    def __setstate__(self, carried: dict[str, str]) -> None:
        self.carry(carried)

    def _warn_of_plan(self, key: str) -> None:
        for note in self._native.take_warnings(key):
            warnings.warn(note, RuntimeWarning, stacklevel=3)

    def _arrange(self, key: str, inputs: Inputs) -> Sequence[Array | None]:
        """With None for the carried inputs, after setting those that are given."""
        ports = self._ports[key]
        arrays, given = ports.arrange(inputs)
        for position, array in given.items():
            self._native.set_input(key, position, array)
        return arrays

    def _enter(self, signature: str | None) -> str:
        """The key of an entry point, which is set up when it is first used."""
        key = self._signature if signature is None else signature
        if key not in self._ports:
            self._native.set_format(key, *self._format)
            self._ports[key] = Ports(
                [TensorInfo(**fields) for fields in self._native.inputs(key)],
                [TensorInfo(**fields) for fields in self._native.outputs(key)],
            )
            self._ports[key].carry(self._carried)
        return key


def _restore(
    model: Model,
    format: tuple[bool, bool],
    options: Options,
    shapes: dict[str, list[tuple[Sequence[int], Sequence[int]]]],
    plan: bytes | None,
) -> Session:
    def open_session(plan_file: Path | None) -> Session:
        planned = options.copy()
        planned["plan"] = plan_file
        session = Session(model, nchw=format[0], as_float=format[1], **planned)
        for key, pairs in shapes.items():
            for position, (accepted, current) in enumerate(pairs):
                session.resize_input(position, accepted, signature=key)
                session._native.resize_input(key, position, list(current))
        return session

    if plan is not None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "plan.json").write_bytes(plan)
            try:
                session = open_session(Path(folder, "plan.json"))
                session.prepare()
                return session
            except Error as error:
                if options.get("strict_plan"):
                    raise
                warnings.warn(f"running untuned: {error}", RuntimeWarning, stacklevel=2)
    return open_session(None)
