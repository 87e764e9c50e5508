#include "backend/cpu/chain/chain_kernel.h"

#include <mutex>
#include <utility>

#include "backend/cpu/machine/overflow_watch.h"
#include "base/math.h"

namespace triga::cpu {
namespace {

class ChainKernel : public backend::Kernel {
 public:
  ChainKernel(Chain chain, Schedule schedule, const backend::Offer& offer,
              backend::WeightCache& weights, KernelMaker make_wide)
      : chain_(std::move(chain)),
        schedule_(std::move(schedule)),
        sources_(chain_.values.size()),
        make_wide_(std::move(make_wide)) {
    for (ValueId id = 0; id < chain_.values.size(); ++id) {
      const Value& value = chain_[id];
      if (value.place == Value::Place::kInput)
        sources_[id].port = backend::input_index(offer, value.tensor);
      if (value.place == Value::Place::kConstant)
        sources_[id].constant = chain_.graph.tensors[value.tensor].constant.pin();
    }
    for (const std::unique_ptr<Stage>& stage : chain_.stages) stage->prepare(chain_, weights);
  }

  bool is_out_of_range() const {
    return std::ranges::any_of(chain_.stages,
                               [](const auto& stage) { return stage->is_out_of_range; });
  }

  void run(const backend::Launch& launch) const override {
    OverflowWatch watch(make_wide_ != nullptr);
    run_bands({launch, watch});
    if (!watch.has_seen()) return;
    std::call_once(has_wide_, [&] {
      backend::WeightCache weights;
      wide_ = make_wide_(weights);
    });
    wide_->run(launch);
  }

 private:
  /// Where a value from outside comes from.
  struct Origin {
    int port = -1;
    Bytes constant;
  };

  struct Launch : backend::Launch {
    OverflowWatch& watch;
  };

  void run_bands(const Launch& launch) const {
    const Grid& grid = chain_.result().grid;
    const int threads = launch.threads.size();
    const Span all_channels{0, grid.channels};
    // With this many, whole images divide evenly enough.
    constexpr int kLeastImagesPerThread = 4;
    if (threads == 1 || grid.batch >= kLeastImagesPerThread * threads) {
      return launch.threads.run(grid.batch, [&](size_t image, int thread) {
        run_band(launch, thread, static_cast<int>(image), {0, grid.height}, all_channels);
      });
    }
    const int row_units = ceil_div(grid.height, schedule_.row_granule);
    const int column_units =
        schedule_.channel_granule > 0 ? ceil_div(grid.channels, schedule_.channel_granule) : 1;
    const bool takes_rows =
        column_units == 1 || (!schedule_.prefers_channels && grid.batch * row_units >= threads);
    if (takes_rows || grid.batch >= threads) return run_by_rows(launch, row_units);
    if (grid.batch * column_units >= threads) return run_by_channels(launch, column_units);

    const int bands = std::min(threads / (grid.batch * column_units), row_units);
    launch.threads.run(
        size_t{1} * grid.batch * bands * column_units, [&](size_t slice, int thread) {
          const auto column = static_cast<int>(slice % column_units);
          const auto band = static_cast<int>(slice / column_units);
          const auto cut = [&](int at) { return row_units * at / bands; };
          run_band(launch, thread, band / bands, rows_of(cut(band % bands), cut(band % bands + 1)),
                   channels_of(column, column + 1));
        });
  }

  Span rows_of(int begin, int end) const {
    const int granule = schedule_.row_granule;
    return {begin * granule, std::min(end * granule, chain_.result().grid.height)};
  }

  Span channels_of(int begin, int end) const {
    const int granule = schedule_.channel_granule;
    return {begin * granule, std::min(end * granule, chain_.result().grid.channels)};
  }

  /// Divides the `units` of each image among the threads, and calls `body(image, begin, end,
  /// thread)`.
  template <typename Body>
  void divide(ThreadGroup& threads, int units, const Body& body) const {
    const int images = chain_.result().grid.batch;
    threads.divide(images * units, schedule_.estimate_us, [&](int begin, int end, int thread) {
      for (int image = begin / units; image * units < end; ++image) {
        const int first = image * units;
        body(image, std::max(begin - first, 0), std::min(end - first, units), thread);
      }
    });
  }

  void run_by_rows(const Launch& launch, int units) const {
    const Grid& grid = chain_.result().grid;
    divide(launch.threads, units, [&](int image, int begin, int end, int thread) {
      run_band(launch, thread, image, rows_of(begin, end), {0, grid.channels});
    });
  }

  void run_by_channels(const Launch& launch, int units) const {
    const Grid& grid = chain_.result().grid;
    divide(launch.threads, units, [&](int image, int begin, int end, int thread) {
      run_band(launch, thread, image, {0, grid.height}, channels_of(begin, end));
    });
  }

  std::byte* locate(ValueId id, const backend::Launch& launch, std::byte* scratch,
                    int image) const {
    const Value& value = chain_[id];
    const ptrdiff_t offset = image * value.batch_pitch;
    switch (value.place) {
      case Value::Place::kInput: return launch.inputs[sources_[id].port].as<std::byte>() + offset;
      case Value::Place::kConstant:
        return const_cast<std::byte*>(sources_[id].constant.data()) + offset;
      case Value::Place::kOutput: return launch.outputs[0].as<std::byte>() + offset;
      default: return scratch + value.scratch_offset + value.left * value.pitch;
    }
  }

  void run_band(const Launch& launch, int thread, int image, Span rows, Span channels) const {
    launch.watch.during([&] { run_strips(launch, thread, image, rows, channels); });
  }

  void run_strips(const backend::Launch& launch, int thread, int image, Span rows,
                  Span channels) const {
    std::byte* const scratch =
        launch.thread_scratch.as<std::byte>() + thread * schedule_.scratch_bytes;
    Plane planes[kMaxValues];
    // For each value, the row after the last that has been made.
    int made[kMaxValues];
    for (ValueId id = 0; id < chain_.values.size(); ++id) {
      planes[id] = {locate(id, launch, scratch, image), &chain_[id], 0};
      made[id] = 0;
      planes[id].fill_borders(chain_[id].format.zero);
    }
    bool is_warm = false;
    const auto frame_of = [&](const Stage& stage) {
      return Frame{chain_.machine.kernels, planes, scratch + stage.scratch_offset, is_warm,
                   launch.threads};
    };
    for (const std::unique_ptr<Stage>& stage : chain_.stages) stage->begin(frame_of(*stage));

    const int height = rows.end - rows.begin;
    const int strip =
        round_up(ceil_div(height, ceil_div(height, schedule_.strip_rows)), schedule_.row_granule);
    for (int first = rows.begin; first < rows.end; first += strip) {
      is_warm = schedule_.keeps_weights && first > rows.begin;
      const int last = std::min(first + strip, rows.end) - 1;
      for (int index = 0; index < chain_.stages.size(); ++index) {
        const Stage& stage = *chain_.stages[index];
        const Value& value = chain_[stage.output];
        const Reach& reach = schedule_.reaches[stage.output];
        const int begin = std::max(0, first * reach.stride + reach.before);
        const int end = std::min(value.grid.height, last * reach.stride + reach.after + 1);
        int& next = made[stage.output];
        if (next <= begin) {
          // No row is kept, so the ring can start afresh, and the new rows are one run.
          next = begin;
          if (value.place == Value::Place::kRing) planes[stage.output].origin = begin;
        }
        if (next >= end) continue;
        launch.threads.checkpoint();
        const bool is_split = schedule_.channel_granule > 0 && index >= schedule_.first_split_stage;
        stage.run(frame_of(stage), {std::exchange(next, end), end},
                  is_split ? channels : Span{0, value.grid.channels});
      }
    }
  }

  Chain chain_;
  Schedule schedule_;
  std::vector<Origin> sources_;
  KernelMaker make_wide_;
  mutable std::once_flag has_wide_;
  mutable std::unique_ptr<backend::Kernel> wide_;
};

}  // namespace

std::unique_ptr<backend::Kernel> make_chain_kernel(Chain chain, Schedule schedule,
                                                   const backend::Offer& offer,
                                                   backend::WeightCache& weights,
                                                   KernelMaker make_wide) {
  auto kernel = std::make_unique<ChainKernel>(std::move(chain), std::move(schedule), offer, weights,
                                              make_wide);
  return kernel->is_out_of_range() ? make_wide(weights) : std::move(kernel);
}

}  // namespace triga::cpu
