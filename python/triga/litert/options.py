"""The options of a CompiledModel."""

from types import SimpleNamespace

from triga.litert.cpu_options import CpuKernelMode, CpuOptions
from triga.litert.hardware_accelerator import HardwareAccelerator

__all__ = ["CpuKernelMode", "CpuOptions", "GpuOptions", "HardwareAccelerator", "Options"]


class GpuOptions(SimpleNamespace):
    """Takes any option by keyword. None has an effect: the GPU computes in float32."""


class Options:
    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        self.qualcomm_options = qualcomm_options or SimpleNamespace()
        self.intel_openvino_options = intel_openvino_options or SimpleNamespace()

    @classmethod
    def create(cls) -> "Options":
        return cls()
