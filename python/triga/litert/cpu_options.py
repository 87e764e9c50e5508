"""How a CompiledModel uses the CPU."""

import enum
from dataclasses import dataclass


class CpuKernelMode(enum.IntEnum):
    """REFERENCE picks the `reference` backend, and the others all mean Triga's default."""

    DELEGATE = 0
    XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


@dataclass
class CpuOptions:
    """0 threads means one. The options of LiteRT's own kernel libraries have no effect."""

    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""
