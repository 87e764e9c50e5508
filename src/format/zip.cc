#include "format/zip.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace triga::format {
namespace {

/// Deflate can do no better, so a larger stated size is false.
constexpr uint64_t kBestDeflateRatio = 1032;

void check_zip(bool is_sound) {
  if (!is_sound) fail(ErrorCode::kInvalidModel, "the zip archive is damaged or cut short");
}

}  // namespace

struct Zip::Reader {
  /// Bytes in memory, as the file that minizip reads.
  struct MemoryFile {
    Bytes bytes;
    uint64_t position = 0;

    zlib_filefunc64_def functions() {
      return {.zopen64_file = [](void* self, const void*, int) { return self; },
              .zread_file = [](void* self, void*, void* to, uLong size) -> uLong {
                auto& [content, at] = *static_cast<MemoryFile*>(self);
                if (at >= content.size()) return 0;
                size = std::min<uint64_t>(size, content.size() - at);
                std::memcpy(to, content.data() + std::exchange(at, at + size), size);
                return size;
              },
              .ztell64_file = [](void* self, void*) -> ZPOS64_T {
                return static_cast<MemoryFile*>(self)->position;
              },
              .zseek64_file =
                  [](void* self, void*, ZPOS64_T offset, int origin) {
                    auto& [content, at] = *static_cast<MemoryFile*>(self);
                    if (origin != ZLIB_FILEFUNC_SEEK_CUR)
                      at = origin == ZLIB_FILEFUNC_SEEK_END ? content.size() : 0;
                    at += offset;
                    return 0L;
                  },
              .zclose_file = [](void*, void*) { return 0; },
              .zerror_file = [](void*, void*) { return 0; },
              .opaque = this};
    }
  };

  struct Entry {
    unz64_file_pos place;
    unz_file_info64 info;
  };

  MemoryFile file;
  std::unique_ptr<void, int (*)(unzFile)> archive{nullptr, unzClose};
  std::vector<Entry> entries;
};

Zip::Zip(Bytes file) : reader_(std::make_unique<Reader>()) {
  reader_->file.bytes = std::move(file);
  zlib_filefunc64_def functions = reader_->file.functions();
  reader_->archive.reset(unzOpen2_64("", &functions));
  unzFile archive = reader_->archive.get();
  check_zip(archive != nullptr);
  std::vector<char> name(UINT16_MAX);
  int status = unzGoToFirstFile(archive);
  for (; status == UNZ_OK; status = unzGoToNextFile(archive)) {
    Reader::Entry entry{};
    check_zip(unzGetFilePos64(archive, &entry.place) == UNZ_OK &&
              unzGetCurrentFileInfo64(archive, &entry.info, name.data(), name.size(), nullptr, 0,
                                      nullptr, 0) == UNZ_OK);
    const std::string_view own(name.data(), entry.info.size_filename);
    if (own.ends_with('/')) continue;
    names_.emplace_back(own);
    reader_->entries.push_back(entry);
  }
  check_zip(status == UNZ_END_OF_LIST_OF_FILE);
}

Zip::~Zip() = default;

Bytes Zip::read(size_t index, size_t most) {
  const auto& [place, info] = reader_->entries[index];
  const bool is_encrypted = (info.flag & 1) != 0;
  if (is_encrypted || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
    fail(ErrorCode::kUnsupported, "'{}' is encrypted, or compressed otherwise than by deflate",
         names_[index]);
  }
  const Bytes& file = reader_->file.bytes;
  unzFile archive = reader_->archive.get();
  check_zip(unzGoToFilePos64(archive, &place) == UNZ_OK && unzOpenCurrentFile(archive) == UNZ_OK);
  const uint64_t start = unzGetCurrentFileZStreamPos64(archive);
  check_zip(start <= file.size() && info.compressed_size <= file.size() - start);
  if (info.compression_method == 0) {
    return file.slice(start, std::min<uint64_t>(info.compressed_size, most));
  }
  check_zip(info.uncompressed_size / kBestDeflateRatio <= info.compressed_size);
  AlignedBuffer content(std::min<uint64_t>(info.uncompressed_size, most));
  for (size_t done = 0; done < content.size();) {
    const int count = unzReadCurrentFile(archive, content.data() + done,
                                         std::min<size_t>(content.size() - done, INT_MAX));
    check_zip(count > 0);
    done += count;
  }
  check_zip(unzCloseCurrentFile(archive) == UNZ_OK);  // Compares the checksum.
  return Bytes(std::move(content));
}

}  // namespace triga::format
