// NHWC to NCHW and back, beside memcpy on the same bytes and threads, and beside oneDNN's reorder
// where it is installed. permute_numpy.py times NumPy on the same cases.
//
//     permute_bench [THREADS]

#include "permute/permute.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#include "base/thread_pool.h"

#if TRIGA_HAS_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>

extern "C" void omp_set_num_threads(int);
#endif

namespace {

using namespace triga;
using Job = std::function<void()>;

struct Row {
  ir::Tensor tensor;
  bool to_planar;
  double memcpy_us = 0, triga_us = 0, onednn_us = 0;
};

/// Each job's median time, from rounds in which they take turns.
std::vector<double> median_us(const std::vector<Job>& jobs, size_t bytes) {
  constexpr int kRounds = 15;
  const size_t repeats = std::max<size_t>((16 << 20) / bytes, 2);
  std::vector<std::vector<double>> samples(jobs.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      jobs[i]();
      const auto start = std::chrono::steady_clock::now();
      for (size_t repeat = 0; repeat < repeats; ++repeat) jobs[i]();
      const std::chrono::duration<double, std::micro> took =
          std::chrono::steady_clock::now() - start;
      samples[i].push_back(took.count() / static_cast<double>(repeats));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin(), times.end());
    medians.push_back(times[kRounds / 2]);
  }
  return medians;
}

AlignedBuffer touched(size_t bytes) {
  AlignedBuffer buffer(bytes);
  std::memset(buffer.data(), 1, bytes);
  return buffer;
}

void time_triga(Row& row, ThreadGroup& group) {
  const size_t bytes = row.tensor.byte_size(), share = bytes / group.size();
  const AlignedBuffer from = touched(bytes), to = touched(bytes);
  const ir::Layout layouts[] = {ir::Layout::kPlain, ir::Layout::kPlanar};
  const permute::Copy copy =
      permute::relayout(row.tensor, layouts[!row.to_planar], layouts[row.to_planar]);
  const Job plain = [&] {
    group.run(group.size(), [&](size_t slice, int) {
      std::memcpy(to.data() + slice * share, from.data() + slice * share, share);
    });
  };
  const std::vector<double> times =
      median_us({plain, [&] { copy.run(from.data(), to.data(), group); }}, bytes);
  row.memcpy_us = times[0];
  row.triga_us = times[1];
}

void time_onednn([[maybe_unused]] Row& row, [[maybe_unused]] int threads) {
#if TRIGA_HAS_ONEDNN
  using dnnl::memory;
  omp_set_num_threads(threads);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const size_t bytes = row.tensor.byte_size();
  const AlignedBuffer from = touched(bytes), to = touched(bytes);
  const auto wrap = [&](const AlignedBuffer& buffer, bool planar) {
    const ir::Shape& shape = row.tensor.shape;
    return memory(
        {{1, shape[3], shape[1], shape[2]},
         row.tensor.type == DataType::kInt8 ? memory::data_type::s8 : memory::data_type::f32,
         planar ? memory::format_tag::nchw : memory::format_tag::nhwc},
        engine, buffer.data());
  };
  memory source = wrap(from, !row.to_planar), target = wrap(to, row.to_planar);
  const dnnl::reorder reorder(source, target);
  row.onednn_us = median_us({[&] { reorder.execute(stream, source, target); }}, bytes)[0];
#endif
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = std::max(argc > 1 ? std::atoi(argv[1]) : 1, 1);
  std::vector<Row> rows;
  for (const DataType type : {DataType::kFloat32, DataType::kInt8}) {
    for (const ir::Shape& shape :
         {ir::Shape{1, 56, 56, 64}, {1, 112, 112, 64}, {1, 224, 224, 64}, {1, 224, 224, 3}}) {
      for (const bool to_planar : {true, false})
        rows.push_back({{.type = type, .shape = shape}, to_planar});
    }
  }
  {
    // Gone before OpenMP's threads start, since either kind would spin on the other's cores.
    ThreadPool pool(threads);
    const ThreadLease lease(pool, threads);
    LeasedGroup group = lease.group();
    for (Row& row : rows) time_triga(row, group);
  }
  for (Row& row : rows) time_onednn(row, threads);

  fmt::print("{:30} {:>10} {:>10} {:>10} {:>10}\n", "microseconds", "memcpy", "triga", "onednn",
             "of memcpy");
  double triga = 0, onednn = 0;
  for (const Row& row : rows) {
    fmt::print("{:22} {:7} {:10.1f} {:10.1f} {:10.1f} {:9.0f}%\n", describe(row.tensor),
               row.to_planar ? "to nchw" : "to nhwc", row.memcpy_us, row.triga_us, row.onednn_us,
               100 * row.memcpy_us / row.triga_us);
    triga += std::log(row.memcpy_us / row.triga_us) / std::ssize(rows);
    onednn += std::log(row.memcpy_us / row.onednn_us) / std::ssize(rows);
  }
  fmt::print("{} threads, {}; share of memcpy's speed by geometric mean: triga {:.0f}%", threads,
             name_of(selected_isa()), 100 * std::exp(triga));
  if (rows[0].onednn_us > 0) fmt::print(", onednn {:.0f}%", 100 * std::exp(onednn));
  fmt::print("\n");
}
