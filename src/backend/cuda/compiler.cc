#include "backend/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/cuda/api.h"
#include "base/error.h"

namespace triga::cuda {

/// As of CUDA 11.2.
struct Nvrtc {
  template <typename... Args>
  using Entry = Call<Nvrtc, Args...>;

  explicit Nvrtc(const std::string& name) : library({name}) {}

  [[noreturn]] static void fail_with(const SharedLibrary& library, Status status,
                                     const char* call) {
    fail(ErrorCode::kRuntime, "{} failed with {}", call,
         library.get<const char*(Status)>("nvrtcGetErrorString")(status));
  }

  SharedLibrary library;
  Entry<int*, int*> version{library, "nvrtcVersion"};
  Entry<int*> capability_count{library, "nvrtcGetNumSupportedArchs"};
  Entry<int*> capabilities{library, "nvrtcGetSupportedArchs"};
  Entry<Handle*, const char*, const char*, int, const char* const*, const char* const*> create{
      library, "nvrtcCreateProgram"};
  Entry<Handle*> destroy{library, "nvrtcDestroyProgram"};
  Entry<Handle, int, const char* const*> compile{library, "nvrtcCompileProgram"};
  Entry<Handle, size_t*> log_size{library, "nvrtcGetProgramLogSize"};
  Entry<Handle, char*> log{library, "nvrtcGetProgramLog"};
  Entry<Handle, size_t*> binary_size{library, "nvrtcGetCUBINSize"};
  Entry<Handle, char*> binary{library, "nvrtcGetCUBIN"};
  Entry<Handle, size_t*> ptx_size{library, "nvrtcGetPTXSize"};
  Entry<Handle, char*> ptx{library, "nvrtcGetPTX"};
};

namespace {

constexpr const char* kNvrtcNames[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                                       "libnvrtc.so", "/usr/local/cuda/lib64/libnvrtc.so"};

NvrtcRelease release_of(const Nvrtc& nvrtc) {
  int major = 0;
  int minor = 0;
  int count = 0;
  nvrtc.version(&major, &minor);
  nvrtc.capability_count(&count);
  NvrtcRelease release{1000 * major + 10 * minor, std::vector<int>(count)};
  nvrtc.capabilities(release.capabilities.data());
  return release;
}

bool is_machine_code(const std::string& target) { return target.starts_with("sm_"); }

/// Reads a string through a pair of calls, of which the first gives its size.
std::string fetch(Handle program, const Nvrtc::Entry<Handle, size_t*>& measure,
                  const Nvrtc::Entry<Handle, char*>& copy) {
  size_t size = 0;
  measure(program, &size);
  std::string text(size, '\0');
  copy(program, text.data());
  return text;
}

}  // namespace

std::string version_name(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

// Machine code loads in any driver of its toolkit's major version, or a later one. PTX runs on all
// later GPUs, but needs a driver as new as the toolkit.
std::optional<CompilerChoice> choose_compiler(std::span<const NvrtcRelease> releases,
                                              int capability, int driver_version) {
  std::optional<CompilerChoice> by_ptx;
  for (size_t index = 0; index < releases.size(); ++index) {
    const NvrtcRelease& release = releases[index];
    int nearest = 0;
    for (const int known : release.capabilities) {
      if (known <= capability) nearest = std::max(nearest, known);
    }
    if (nearest == 0) continue;
    if (nearest == capability && release.version / 1000 <= driver_version / 1000) {
      return CompilerChoice{index, fmt::format("sm_{}", nearest)};
    }
    if (!by_ptx && release.version <= driver_version) {
      by_ptx = CompilerChoice{index, fmt::format("compute_{}", nearest)};
    }
  }
  return by_ptx;
}

Compiler::Compiler(int capability, int driver_version) {
  std::vector<std::shared_ptr<const Nvrtc>> libraries;
  std::vector<NvrtcRelease> releases;
  std::optional<CompilerChoice> choice;
  std::string first_failure;
  // Each library is large, so the search ends at the first that makes machine code.
  for (const char* name : kNvrtcNames) {
    try {
      auto library = std::make_shared<const Nvrtc>(name);
      releases.push_back(release_of(*library));
      libraries.push_back(std::move(library));
    } catch (const Error& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
    choice = choose_compiler(releases, capability, driver_version);
    if (choice && is_machine_code(choice->target)) break;
  }
  if (releases.empty()) {
    fail(ErrorCode::kUnsupported,
         "{}; install NVRTC from the CUDA toolkit, and put its folder on LD_LIBRARY_PATH",
         first_failure);
  }
  if (!choice) {
    // CUDA 12 dropped the GPUs before Maxwell (5.0), and CUDA 13 those before Turing (7.5).
    const int suitable = capability < 50 ? 11 : capability < 75 ? 12 : driver_version / 1000;
    fail(ErrorCode::kUnsupported,
         "NVRTC {} cannot build for a GPU of compute capability {}.{} under a CUDA {} driver; "
         "install that of CUDA {}, and put its folder on LD_LIBRARY_PATH",
         version_name(releases[0].version), capability / 10, capability % 10,
         version_name(driver_version), std::min(suitable, driver_version / 1000));
  }
  nvrtc_ = libraries[choice->release];
  version_ = releases[choice->release].version;
  target_ = choice->target;
}

std::string Compiler::compile(const gpu::Source& source) const {
  const Nvrtc& nvrtc = *nvrtc_;
  Handle program = nullptr;
  nvrtc.create(&program, source.text.c_str(), source.kernel.c_str(), 0, nullptr, nullptr);
  const std::shared_ptr<void> owner(program, [&](Handle owned) { nvrtc.destroy.attempt(&owned); });
  const std::string architecture = "--gpu-architecture=" + target_;
  const std::array options = {architecture.c_str(), "--disable-warnings"};
  if (nvrtc.compile.attempt(program, options.size(), options.data()) != 0) {
    fail(ErrorCode::kRuntime, "the compiler says: {:.600}",
         fetch(program, nvrtc.log_size, nvrtc.log).c_str());
  }
  return is_machine_code(target_) ? fetch(program, nvrtc.binary_size, nvrtc.binary)
                                  : fetch(program, nvrtc.ptx_size, nvrtc.ptx);
}

}  // namespace triga::cuda
