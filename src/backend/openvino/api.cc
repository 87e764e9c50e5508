#include "backend/openvino/api.h"

#include <sstream>

#include "backend/vendor/runtime.h"
#include "base/error.h"

namespace triga::openvino {
namespace {

constexpr std::string_view kCheckedRelease = "2026.5.";
constexpr const char* kRemedy = "pip install openvino==2026.5.1";

}  // namespace

std::string Api::checked_version(const SharedLibrary& library) {
  struct Version {
    const char* build;
    const char* description;
  } told{};
  Entry<Version*>(library, "ov_get_openvino_version")(&told);
  const std::string build = told.build;
  library.get<void(Version*)>("ov_version_free")(&told);

  std::string version = build.substr(0, build.find('-'));
  if (version.starts_with(kCheckedRelease)) return version;
  fail(ErrorCode::kUnsupported, "this is OpenVINO {}, and Triga is checked against {}x alone; {}",
       version, kCheckedRelease, kRemedy);
}

void Api::fail_with(const SharedLibrary& library, int status, const char* call) {
  const char* const message = library.get<const char*()>("ov_get_last_err_msg")();
  std::istringstream lines(message != nullptr ? message : "");
  library.get<void(const char*)>("ov_free")(message);
  // The first lines say where in OpenVINO's source the exception passed.
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && !line.starts_with("Exception from") && !line.starts_with("Check '"))
      fail(ErrorCode::kRuntime, "{}", line);
  }
  fail(ErrorCode::kRuntime, "{} failed with status {}", call, status);
}

const Api& load_api(const std::string& suggested) {
  // Never destroyed, since sessions with static lifetime still free their objects through it.
  static const Api& api = *new Api{
      vendor::load_library("TRIGA_OPENVINO_LIBRARY", suggested, "libopenvino_c.so", kRemedy)};
  return api;
}

}  // namespace triga::openvino
