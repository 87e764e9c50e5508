"""The processors that a CompiledModel may use."""

import enum


class HardwareAccelerator(enum.IntFlag):
    """GPU and NPU make LiteRT's own accelerators candidates, beside the CPU."""

    CPU = 1
    GPU = 2
    NPU = 4
