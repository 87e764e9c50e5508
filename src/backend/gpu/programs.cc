#include "backend/gpu/programs.h"

#include <xxhash.h>

#include <filesystem>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "base/file.h"

namespace triga::gpu {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
    {
        "arguments",
#include "embedded/arguments.h.inc"
    },
    {
        "common",
#include "embedded/common.cl.inc"
    },
    {
        "prelude",
#include "embedded/prelude.cl.inc"
    },
    {
        "copy",
#include "embedded/copy.cl.inc"
    },
    {
        "depthwise",
#include "embedded/depthwise.cl.inc"
    },
    {
        "direct",
#include "embedded/direct.cl.inc"
    },
    {
        "gather",
#include "embedded/gather.cl.inc"
    },
    {
        "logic",
#include "embedded/logic.cl.inc"
    },
    {
        "pointwise",
#include "embedded/pointwise.cl.inc"
    },
    {
        "pool",
#include "embedded/pool.cl.inc"
    },
    {
        "reduce",
#include "embedded/reduce.cl.inc"
    },
    {
        "resize",
#include "embedded/resize.cl.inc"
    },
    {
        "rows",
#include "embedded/rows.cl.inc"
    },
    {
        "sum_parts",
#include "embedded/sum_parts.cl.inc"
    },
    {
        "tile",
#include "embedded/tile.cl.inc"
    },
    {
        "tiled",
#include "embedded/tiled.cl.inc"
    },
    {
        "unpool",
#include "embedded/unpool.cl.inc"
    },
};

std::string_view text_of(std::string_view kernel) {
  for (const auto& [name, text] : kFiles) {
    if (name == kernel) return text;
  }
  fail(ErrorCode::kInvalidArgument, "there is no kernel {}", kernel);
}

std::string definitions_of(const Program& program) {
  std::string lines = fmt::format("#define GROUP {}\n", program.group);
  for (const auto& [name, value] : program.constants) {
    lines += fmt::format("#define {} {}\n", name, value);
  }
  return lines;
}

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// A stored program's first line. Drivers trust their binaries, so a damaged one must stop here.
std::string header_for(std::string_view binary) {
  constexpr int kVersion = 1;
  return fmt::format("triga-program {} {}\n", kVersion, digest_of(binary));
}

/// Null where the file is absent or damaged, or the driver will not have it.
std::unique_ptr<Function> load_stored(Driver& driver, const Source& source,
                                      const std::string& path) {
  try {
    const Bytes file = map_file(path);
    const std::string_view content(file.as<char>().data(), file.size());
    const std::string_view binary = content.substr(content.find('\n') + 1);
    return content.starts_with(header_for(binary)) ? driver.load(source, binary) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

void store(const Function& function, const std::string& folder, const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return;
  try {
    const std::string binary = function.binary();
    if (!binary.empty()) write_file(path, header_for(binary) + binary);
  } catch (const Error&) {
    // The next process builds it again.
  }
}

}  // namespace

Source source_of(const Program& program) {
  Source source{program.kernel, program.group, definitions_of(program)};
  source.text.append(text_of("prelude")).append(text_of("arguments")).append(text_of("common"));
  if (program.kernel == "direct" || program.kernel == "tiled") source.text += text_of("tile");
  source.text += text_of(program.kernel);
  return source;
}

const Function& Programs::get(const Program& program) {
  std::unique_lock table_lock(mutex_);
  Entry& entry = entries_[program.kernel + definitions_of(program)];
  table_lock.unlock();

  const std::lock_guard lock(entry.mutex);
  if (!entry.function && entry.failure.empty()) {
    try {
      entry.function = load_or_build(source_of(program));
    } catch (const Error& error) {
      entry.failure = fmt::format("cannot build the kernel {}: {}", program.kernel, error.what());
    }
  }
  if (!entry.function) fail(ErrorCode::kRuntime, "{}", entry.failure);
  return *entry.function;
}

std::unique_ptr<Function> Programs::load_or_build(const Source& source) {
  if (folder_.empty()) return driver_.build(source);
  const DeviceInfo& device = driver_.info();
  const std::string key = fmt::format("{}\n{}\n{}", device.hardware, device.compiler, source.text);
  const std::string path = fmt::format("{}/{}-{}.bin", folder_, source.kernel, digest_of(key));
  std::unique_ptr<Function> function = load_stored(driver_, source, path);
  if (!function) {
    function = driver_.build(source);
    store(*function, folder_, path);
  }
  return function;
}

}  // namespace triga::gpu
