#pragma once

#include <string>

#include "base/bytes.h"

// A mapping shows whatever its file holds now, and faults past the file's end, so `cp` over a
// mapped model would change its answers or kill the process. Therefore readers pin what they read,
// which fails once the file has changed, and what stays pinned for runs is moved into memory of our
// own, at the same addresses. Replacing a file by renaming is no change: the mapping keeps the old
// one.
//
// All but `map_descriptor` take any bytes, and do nothing for those that are not part of a mapping.
namespace triga {

/// Maps an open regular file read-only, and keeps a descriptor of its own. `path` is for messages.
Bytes map_descriptor(int descriptor, const std::string& path);

bool is_mapped(const Bytes& bytes);

/// Throws ErrorCode::kIo if the file's size or time of modification is not what it was.
void check_unchanged(const Bytes& bytes);

/// The same bytes, pinned while the result or a copy of it lives. Throws if they would have to come
/// from a file that has changed.
Bytes pin_range(const Bytes& bytes);

/// Makes all that is pinned in the mapping independent of the file, and frees such copies of what
/// no longer is. For large ranges that waits, where it can, until the file is about to be written;
/// a forked child must call it again. Throws if the file may have changed while it was read.
void copy_pinned_ranges(const Bytes& bytes);

/// Takes the pages that are still the file's out of the resident set. They stay readable.
void release_pages(const Bytes& bytes);

}  // namespace triga
