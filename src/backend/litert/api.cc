#include "backend/litert/api.h"

#include <dlfcn.h>

#include <filesystem>

#include "backend/vendor/runtime.h"
#include "base/error.h"

namespace triga::litert {
namespace {

constexpr std::string_view kCheckedAbi = "1.7.";
constexpr const char* kRemedy = "pip install ai-edge-litert==2.4.1";

}  // namespace

std::string Api::checked_abi(const SharedLibrary& library) {
  const char* abi = nullptr;
  try {
    library.get<int(const char**)>("LiteRtGetRuntimeAbiVersion")(&abi);
  } catch (const Error&) {
    // Releases before 2.4 do not say.
  }
  if (abi != nullptr && std::string_view(abi).starts_with(kCheckedAbi)) return abi;
  fail(ErrorCode::kUnsupported,
       "this LiteRT has {}, and Triga is checked against ABI {}x alone; {}",
       abi != nullptr ? fmt::format("ABI {}", abi) : "an ABI that it does not name", kCheckedAbi,
       kRemedy);
}

void Api::fail_with(const SharedLibrary& /*library*/, int status, const char* call) {
  // kLiteRtStatusErrorCompilation: operators were left over, and the CPU was not asked for.
  constexpr int kNotAccelerated = 504;
  if (status == kNotAccelerated) fail(ErrorCode::kUnsupported, "the accelerator does not take it");
  fail(ErrorCode::kRuntime, "{} failed with status {}", call, status);
}

std::string Api::folder() const {
  Dl_info info{};
  dladdr(reinterpret_cast<const void*>(destroy_model), &info);
  return std::filesystem::path(info.dli_fname).parent_path();
}

const Api& load_api(const std::string& suggested) {
  // Never destroyed, since sessions with static lifetime still free their objects through it.
  static const Api& api =
      *new Api{vendor::load_library("TRIGA_LITERT_LIBRARY", suggested, "libLiteRt.so", kRemedy)};
  return api;
}

}  // namespace triga::litert
