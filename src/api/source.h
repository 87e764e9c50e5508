#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/assembly.h"
#include "format/load.h"
#include "passes/prepare.h"
#include "triga/model.h"

namespace triga::api {

/// One of the files that a model is made of.
struct SourceFile {
  /// Empty for a part that the application's code stands in for, and that Triga cannot read.
  Bytes bytes;
  /// See format::LoadedModel.
  std::string path;
  std::vector<Bytes> data_files;
};

/// A part's share of a joined module: the operators whose origins lie in [first, last).
struct PartRange {
  std::string label;
  int first = 0;
  int last = 0;
};

/// A module as its files state it, before any pass.
struct Source {
  ir::Module module;
  std::vector<SourceFile> files;
  /// Set for a model in parts, with a file and a range for each of them.
  std::optional<format::Assembly> assembly;
  std::vector<PartRange> parts;
  /// What stands in for parts, under the custom codes that the module uses for them.
  passes::CustomOps stand_ins;
};

/// Reads any kind of model that Model::open takes. Parts are joined into one module, so that all
/// that works on a model works on them: their main graphs become one, and their operators are
/// numbered in the order of the parts.
Source read_source(const std::string& path, const ModelOptions& options);
Source read_source(format::LoadedModel loaded);

/// That of a model in one file.
std::optional<Metadata> metadata_of(const Source& source);

/// The module once more, from the bytes that `source` holds.
ir::Module reread_module(const Source& source, const ModelOptions& options);

/// Leaves in the main graph of a joined module the operators of one part. Its inputs become what
/// they read from elsewhere, and its outputs what later parts read; the last part keeps the outputs
/// of the whole. Tensor ids stay.
void keep_only_part(ir::Module& module, std::span<const PartRange> parts, int part);

}  // namespace triga::api
