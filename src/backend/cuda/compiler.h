#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/gpu/driver.h"

// NVRTC. Each release builds for a range of GPUs: CUDA 13 dropped those before Turing, and none
// knows the GPUs that came after it. Versions are in the driver's form, 1000 * major + 10 * minor,
// and a GPU's capability is 10 * major + minor.
namespace triga::cuda {

/// "12.8"
std::string version_name(int version);

struct NvrtcRelease {
  int version = 0;
  std::vector<int> capabilities;
};

struct CompilerChoice {
  size_t release = 0;
  /// "sm_86" for machine code, or "compute_86" for PTX, which the driver compiles as it loads it.
  std::string target;
};

/// The first of `releases` that makes machine code for the GPU, or else the first that makes PTX
/// for it. Nothing if the driver could load what none of them makes.
std::optional<CompilerChoice> choose_compiler(std::span<const NvrtcRelease> releases,
                                              int capability, int driver_version);

struct Nvrtc;

/// The installed NVRTC that suits one GPU best.
class Compiler {
 public:
  /// Throws, and says what to install, if none does.
  Compiler(int capability, int driver_version);

  int version() const { return version_; }
  const std::string& target() const { return target_; }

  /// An image for cuModuleLoadData.
  std::string compile(const gpu::Source& source) const;

 private:
  std::shared_ptr<const Nvrtc> nvrtc_;
  int version_ = 0;
  std::string target_;
};

}  // namespace triga::cuda
