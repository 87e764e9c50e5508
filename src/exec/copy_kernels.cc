#include "exec/copy_kernels.h"

#include <cstring>
#include <utility>

namespace triga::exec {
namespace {

/// `move(launch, from, to)` as a kernel.
template <typename Move>
std::unique_ptr<backend::Kernel> kernel_of(Move move) {
  struct Mover final : backend::Kernel {
    explicit Mover(Move given) : move(std::move(given)) {}
    void run(const backend::Launch& launch) const override {
      move(launch, launch.inputs[0], launch.outputs[0]);
    }
    Move move;
  };
  return std::make_unique<Mover>(std::move(move));
}

using backend::Address;
using backend::Launch;

}  // namespace

std::unique_ptr<backend::Kernel> make_byte_copy(size_t bytes) {
  return kernel_of([bytes](const Launch&, Address from, Address to) {
    if (from.as<void>() != to.as<void>()) std::memcpy(to.as<void>(), from.as<void>(), bytes);
  });
}

std::unique_ptr<backend::Kernel> make_permute(permute::Copy copy) {
  return kernel_of([copy = std::move(copy)](const Launch& launch, Address from, Address to) {
    copy.run(from.as<void>(), to.as<void>(), launch.threads);
  });
}

std::unique_ptr<backend::Kernel> make_upload(size_t bytes) {
  return kernel_of([bytes](const Launch& launch, Address from, Address to) {
    launch.stream->upload(to, from.as<void>(), bytes);
  });
}

std::unique_ptr<backend::Kernel> make_download(size_t bytes) {
  return kernel_of([bytes](const Launch& launch, Address from, Address to) {
    launch.stream->download(to.as<void>(), from, bytes);
    launch.stream->wait();
  });
}

}  // namespace triga::exec
