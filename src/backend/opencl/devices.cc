#include "backend/opencl/devices.h"

#include <algorithm>
#include <mutex>
#include <string>

#include "base/error.h"

namespace triga::opencl {
namespace {

template <typename T>
T property(cl_device_id device, cl_device_info name) {
  return query<T>("clGetDeviceInfo", api().GetDeviceInfo, device, name);
}

/// OpenCL does not say how wide a compute unit is. These are typical of each vendor's recent GPUs.
int lanes_of(cl_uint vendor) {
  switch (vendor) {
    case 0x10de:              // NVIDIA
    case 0x5143: return 128;  // Qualcomm
    case 0x1002: return 64;   // AMD
    case 0x8086: return 8;    // Intel
    default: return 32;
  }
}

Device describe_device(cl_platform_id platform, cl_device_id id) {
  const auto name = property<std::string>(id, CL_DEVICE_NAME);
  const auto version = property<std::string>(id, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    fail(ErrorCode::kUnsupported, "{} has only {}, and 1.2 is needed", name, version);
  }
  for (const cl_device_info need :
       {CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_ENDIAN_LITTLE}) {
    if (property<cl_bool>(id, need) == CL_FALSE) {
      fail(ErrorCode::kUnsupported, "{} is not available, has no compiler or is big-endian", name);
    }
  }
  const auto type = property<cl_device_type>(id, CL_DEVICE_TYPE);
  // Some drivers report a clock of a few MHz, or none.
  constexpr cl_uint kSlowestClockMhz = 300;
  gpu::DeviceInfo info;
  info.hardware = fmt::format("{}, driver {}", name, property<std::string>(id, CL_DRIVER_VERSION));
  // Mali's driver version is just that of OpenCL, and its release is named only here:
  // "OpenCL 2.1 v1.r26p0-01eac0".
  info.compiler = version;
  info.is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0 && (type & CL_DEVICE_TYPE_GPU) == 0;
  info.has_fast_local_memory =
      property<cl_device_local_mem_type>(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL && !info.is_cpu;
  info.can_map = true;
  info.shares_host_memory = property<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;
  info.compute_units = std::max(property<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS), 1U);
  info.lanes = info.is_cpu ? 8 : lanes_of(property<cl_uint>(id, CL_DEVICE_VENDOR_ID));
  info.clock_mhz = std::max(property<cl_uint>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY), kSlowestClockMhz);
  info.max_group = std::clamp<size_t>(property<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1, 1024);
  info.local_memory = property<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE);
  info.max_allocation = property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  return {platform, id, info};
}

/// Calls clGetPlatformIDs or clGetDeviceIDs, to which `none` is the status for an empty list.
template <typename Id, typename Function, typename... Args>
std::vector<Id> list_ids(const char* call, cl_int none, Function function, Args... args) {
  cl_uint count = 0;
  const cl_int status = function(args..., 0, nullptr, &count);
  if (status == none) return {};
  check(status, call);
  std::vector<Id> ids(count);
  if (count > 0) check(function(args..., count, ids.data(), nullptr), call);
  return ids;
}

}  // namespace

std::vector<Device> find_devices() {
  // Loaders and drivers set themselves up during the first listing, and not all of them lock.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  constexpr cl_int kPlatformNotFound = -1001;
  std::vector<Device> devices;
  std::string trouble;
  // A broken driver or device must not hide the others.
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      trouble = fmt::format(" ({})", error.what());
    }
  };
  for (cl_platform_id platform :
       list_ids<cl_platform_id>("clGetPlatformIDs", kPlatformNotFound, api().GetPlatformIDs)) {
    attempt([&] {
      for (cl_device_id id :
           list_ids<cl_device_id>("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, api().GetDeviceIDs,
                                  platform, CL_DEVICE_TYPE_ALL)) {
        attempt([&] { devices.push_back(describe_device(platform, id)); });
      }
    });
  }
  if (devices.empty()) {
    fail(ErrorCode::kUnsupported,
         "no OpenCL device was found{}; install the GPU's OpenCL driver, or one for the CPU (apt "
         "install pocl-opencl-icd)",
         trouble);
  }
  std::stable_partition(devices.begin(), devices.end(),
                        [](const Device& device) { return !device.info.is_cpu; });
  return devices;
}

}  // namespace triga::opencl
