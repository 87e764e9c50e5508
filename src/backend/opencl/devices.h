#pragma once

#include <vector>

#include "backend/gpu/driver.h"
#include "backend/opencl/api.h"

namespace triga::opencl {

struct Device {
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  gpu::DeviceInfo info;
};

/// The devices that can run the kernels, GPUs first. Throws, and says why, if there are none.
std::vector<Device> find_devices();

}  // namespace triga::opencl
