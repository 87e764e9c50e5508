import enum
from collections.abc import Callable, Sequence
from typing import Any

from triga.tensors import Array

version: str

def set_library_path(backend: str, path: bytes, /) -> None: ...
def list_backends() -> list[tuple[str, bool, str]]: ...

class Limits:
    memory_bytes: int
    operators: int
    tensors: int
    nesting: int
    loop_iterations: int

_Callback = Callable[[list[Array], Sequence[Array]], None]

class ModelOptions:
    limits: Limits
    output_all_tensors: bool
    def add_operator(self, code: str, function: _Callback, /) -> None: ...
    def add_part(self, name: str, function: _Callback, /) -> None: ...

class Model:
    @staticmethod
    def open(path: bytes, options: ModelOptions, /) -> Model: ...
    @staticmethod
    def from_bytes(content: bytes, options: ModelOptions, /) -> Model: ...
    def signatures(self) -> list[str]: ...
    def inputs(self, signature: str, /) -> list[dict[str, Any]]: ...
    def outputs(self, signature: str, /) -> list[dict[str, Any]]: ...
    def tensors(self, signature: str, /) -> list[dict[str, Any]]: ...
    def subgraphs(self) -> list[list[dict[str, Any]]]: ...
    def metadata(self) -> tuple[Any, ...] | None: ...

class Scheduler(enum.Enum):
    search = 0
    heft = 1
    priority = 2
    shuffle = 3

class Executor(enum.Enum):
    linear = 0
    dataflow = 1
    parallel = 2

class Precision(enum.Enum):
    default = 0
    exact = 1
    bfloat16 = 2
    float16 = 3
    int16 = 4
    int8 = 5

class ExplainFormat(enum.Enum):
    text = 0
    json = 1
    dot = 2
    html = 3

class SessionOptions:
    signature: str
    backends: list[str]
    scheduler: Scheduler
    seed: int
    executor: Executor | None
    rules_file: str
    plan_file: str
    profile_file: str
    threads: int
    cpus: list[int]
    strict_plan: bool
    priority: int
    precision: Precision
    def set_spin(self, microseconds: int, /) -> None: ...

class Buffer:
    def __init__(self, content: Array, shape: list[int], /) -> None: ...

class Session:
    def __init__(self, model: Model, options: SessionOptions, /) -> None: ...
    def inputs(self, signature: str, /) -> list[dict[str, Any]]: ...
    def outputs(self, signature: str, /) -> list[dict[str, Any]]: ...
    def set_format(self, signature: str, channels_first: bool, as_float: bool, /) -> None: ...
    def resize_input(self, signature: str, index: int, shape: list[int], /) -> None: ...
    def prepare(self, signature: str, /) -> None: ...
    def run(
        self,
        signature: str,
        inputs: Sequence[Array | None],
        targets: dict[int, Array | None],
        timeout: float | None,
        /,
    ) -> list[Any]: ...
    def run_on_buffers(
        self, signature: str, inputs: Sequence[Buffer | None], outputs: Sequence[Buffer], /
    ) -> None: ...
    def set_input(self, signature: str, index: int, array: Array, /) -> None: ...
    def variable(self, signature: str, tensor: int, /) -> Array: ...
    def take_warnings(self, signature: str, /) -> list[str]: ...
    def carry(self, signature: str, output: str, input: str, /) -> None: ...
    def cancel(self) -> None: ...
    def release_memory(self, signature: str, /) -> None: ...
    def reset_state(self, signature: str, /) -> None: ...
    def tune(
        self,
        signature: str,
        inputs: Sequence[Array | None],
        budget: float,
        use_cached: bool,
        progress: Callable[[str, float], object] | None,
        samples: Sequence[Sequence[Array]],
        max_error: float,
        /,
    ) -> tuple[list[tuple[str, float, float, bool]], bool, float, list[str], Any]: ...
    def save_plan(self, signature: str, path: str, /) -> None: ...
    def explain(self, signature: str, format: ExplainFormat, seconds: float, /) -> str: ...
    def verify(self, signature: str, inputs: Sequence[Array | None], /) -> str | None: ...
    def start_trace(self, signature: str, /) -> None: ...
    def stop_trace(self, signature: str, /) -> str: ...

class PartitionOptions:
    rules_file: str
    stages: int
    by_plan: bool
    from_tensors: list[str]
    to_tensors: list[str]
    shapes: dict[str, list[int]]
    nnpackage: bool
    session: SessionOptions
    measure_seconds: float

def partition(
    path: str, folder: str, options: PartitionOptions, tune_budget: float | None, /
) -> tuple[list[tuple[Any, ...]], list[str], list[str]]: ...

class Pipeline:
    def __init__(
        self, model: Model, options: SessionOptions, capacity: int, tune_budget: float | None, /
    ) -> None: ...
    def stage_count(self) -> int: ...
    def capacity(self) -> int: ...
    def in_flight(self) -> int: ...
    def close(self) -> None: ...
    def push(self, inputs: list[Array], /) -> None: ...
    def pop(self) -> list[Array] | None: ...
