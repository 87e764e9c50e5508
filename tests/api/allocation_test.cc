#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "base/sanitizers.h"
#include "models.h"

// ThreadSanitizer does not let a program replace operator new.
#if !defined(TRIGA_UNDER_TSAN)

namespace {

std::atomic<size_t> allocation_count = 0;

void* counted_allocation(size_t bytes, size_t alignment) {
  ++allocation_count;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

// Not inlined, or the compiler sees `free` meet the result of `new`.
#define TRIGA_REPLACED [[gnu::noinline]]
TRIGA_REPLACED void* operator new(size_t bytes) {
  return counted_allocation(bytes, alignof(std::max_align_t));
}
TRIGA_REPLACED void* operator new(size_t bytes, std::align_val_t alignment) {
  return counted_allocation(bytes, std::max(static_cast<size_t>(alignment), sizeof(void*)));
}
TRIGA_REPLACED void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  ++allocation_count;
  return std::malloc(bytes);
}
TRIGA_REPLACED void operator delete(void* memory) noexcept { std::free(memory); }
TRIGA_REPLACED void operator delete(void* memory, size_t) noexcept { std::free(memory); }
TRIGA_REPLACED void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
TRIGA_REPLACED void operator delete(void* memory, size_t, std::align_val_t) noexcept {
  std::free(memory);
}

namespace triga::testing {
namespace {

using ir::OpKind;

size_t allocations_in_a_later_run(Session& session) {
  session.run();
  const size_t before = allocation_count;
  session.run();
  return allocation_count - before;
}

TEST(Allocation, NoneInARunOnAnyExecutor) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 16, 16, 8});
  std::vector<ir::TensorId> branches;
  for (const int size : {1, 3}) {
    branches.push_back(b.op(OpKind::kConv2D,
                            {x, b.random_constant({8, size, size, 8}), b.random_constant({8})},
                            {{"stride_w", int64_t{1}}, {"stride_h", int64_t{1}}}));
  }
  const Model model = model_of(b.finish({b.op(OpKind::kAdd, branches)}));
  for (const Executor executor : {Executor::kLinear, Executor::kDataflow, Executor::kParallel}) {
    Session session(model, {.executor = executor});
    session.set_input_format(0, {.channels_first = true});
    session.set_output_format(0, {.channels_first = true});
    EXPECT_EQ(allocations_in_a_later_run(session), 0);
  }
}

TEST(Allocation, FarLessOnReturningToAnyOfAHundredLengthsThanOnPlanningIt) {
  GraphBuilder b;
  const ir::TensorId x = b.input({1, 8});
  Session session(
      model_of(b.finish({b.op(OpKind::kFullyConnected, {x, b.random_constant({8, 8})})})));
  const auto allocations_in_a_pass = [&] {
    const size_t before = allocation_count;
    for (int64_t length = 101; length > 1; --length) {
      session.resize_input(0, std::array<int64_t, 2>{length, 8});
      session.run();
    }
    return allocation_count - before;
  };
  const size_t planning = allocations_in_a_pass();
  EXPECT_LT(allocations_in_a_pass(), planning / 10);
}

TEST(Allocation, NoneInALoopOnceItsShapesAreKnown) {
  for (const OpKind kind : {OpKind::kAdd, OpKind::kConcatenation}) {
    Session session(model_of(loop_module([kind](GraphBuilder& b, ir::TensorId x) {
      return b.op(kind, {x, x});
    })));
    feed(session, 0, Ints{5});
    EXPECT_EQ(allocations_in_a_later_run(session), 0);
  }
}

}  // namespace
}  // namespace triga::testing

#endif
