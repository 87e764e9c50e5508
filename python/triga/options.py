"""How a model is planned and run."""

import enum
import os
from collections.abc import Sequence
from typing import Literal, TypedDict, TypeVar

from triga import _core
from triga.errors import InvalidArgumentError
from triga.model import StrPath

_Enum = TypeVar("_Enum", bound=enum.Enum)


class Options(TypedDict, total=False):
    """Keyword arguments of Session and Pipeline, named as the `triga` command's options are."""

    signature: str
    backends: Sequence[str] | str
    scheduler: Literal["search", "heft", "priority", "shuffle"]
    seed: int
    executor: Literal["linear", "dataflow", "parallel"] | None
    threads: int | None
    cpus: Sequence[int] | None
    spin_us: int
    rules: StrPath | None
    plan: StrPath | None
    strict_plan: bool
    profile: StrPath | None
    priority: int
    precision: Literal["default", "exact", "bfloat16", "float16", "int16", "int8"] | None


def choose(kind: type[_Enum], name: str) -> _Enum:
    if name not in kind.__members__:
        raise InvalidArgumentError(f"expected one of {', '.join(kind.__members__)}, got '{name}'")
    return kind[name]


def to_native(options: Options) -> _core.SessionOptions:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{name}'")
    native = _core.SessionOptions()
    native.signature = options.get("signature") or ""
    backends = options.get("backends") or []
    native.backends = backends.split(",") if isinstance(backends, str) else list(backends)
    native.scheduler = choose(_core.Scheduler, options.get("scheduler", "search"))
    native.seed = options.get("seed", 0)
    if executor := options.get("executor"):
        native.executor = choose(_core.Executor, executor)
    native.threads = options.get("threads") or 0
    native.cpus = list(options.get("cpus") or [])
    if "spin_us" in options:
        native.set_spin(options["spin_us"])
    native.rules_file = os.fspath(options.get("rules") or "")
    native.plan_file = os.fspath(options.get("plan") or "")
    native.profile_file = os.fspath(options.get("profile") or "")
    native.strict_plan = options.get("strict_plan", False)
    native.priority = options.get("priority", 0)
    native.precision = choose(_core.Precision, options.get("precision") or "default")
    return native
