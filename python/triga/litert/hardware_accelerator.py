"""The processors that a CompiledModel may use."""

import enum


class HardwareAccelerator(enum.IntFlag):
    """Only CPU has an effect. To use a GPU, tune a triga.Session."""

    CPU = 1
    GPU = 2
    NPU = 4
