#include "backend/gpu/gpu_backend.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "backend/gpu/kernel.h"
#include "backend/gpu/operators.h"
#include "base/cache.h"
#include "base/error.h"

namespace triga::gpu {
namespace {

/// Whether nothing outside the fusion reads what is inside it.
bool is_closed(const ir::Topology& topology, const Fusion& fusion) {
  const auto is_member = [&](ir::OpId op) {
    return std::binary_search(fusion.ops.begin(), fusion.ops.end(), op);
  };
  return std::all_of(fusion.ops.begin(), fusion.ops.end() - 1, [&](ir::OpId op) {
    const ir::TensorId tensor = topology.graph().ops[op].outputs[0];
    const auto readers = topology.consumers(tensor);
    return !topology.is_graph_output(tensor) &&
           std::all_of(readers.begin(), readers.end(), is_member);
  });
}

class GpuBackend final : public backend::Backend, backend::Device {
 public:
  GpuBackend(std::unique_ptr<Driver> driver, Settings settings, std::string cache_folder)
      : driver_(std::move(driver)),
        settings_(std::move(settings)),
        factory_(*driver_, std::move(cache_folder)),
        routes_(*driver_, settings_.route) {}

  backend::Description describe() const override {
    return {settings_.name, driver_->info().hardware, driver_->info().is_cpu};
  }

  backend::Offers offer(const ir::Topology& topology, ir::OpId op) const override {
    const ir::Graph& graph = topology.graph();
    const Target target = target_for(graph);
    backend::Offers answer{.refusal = refusal_of(target, graph.ops[op])};
    if (!answer.refusal.empty()) return answer;
    const auto producer = [&](ir::TensorId tensor) {
      const ir::OpId id = topology.producer(tensor);
      return id != ir::kNoOp && refusal_of(target, graph.ops[id]).empty() ? id : ir::kNoOp;
    };
    for (const Fusion& fusion : fusions_ending_in(graph, op, producer)) {
      if (!is_closed(topology, fusion)) continue;
      try {
        add_offers(target_for(graph, fusion.head), fusion, answer.offers);
      } catch (const Error& error) {
        if (answer.refusal.empty()) answer.refusal = error.what();
      }
    }
    if (!answer.offers.empty()) answer.refusal.clear();
    return answer;
  }

  std::unique_ptr<backend::Kernel> prepare(const ir::Graph& graph, const backend::Offer& offer,
                                           backend::WeightCache& weights) const override {
    const auto producer = [&](ir::TensorId tensor) {
      const auto found = std::find_if(offer.ops.begin(), offer.ops.end(), [&](ir::OpId op) {
        return graph.ops[op].outputs[0] == tensor;
      });
      return found == offer.ops.end() ? ir::kNoOp : *found;
    };
    for (const Fusion& fusion : fusions_ending_in(graph, offer.ops.back(), producer)) {
      if (fusion.ops != offer.ops) continue;
      for (const Recipe& recipe : recipes_for(target_for(graph, fusion.head), fusion)) {
        if (recipe.algorithm == offer.algorithm)
          return factory_.make_kernel(graph, offer, recipe, weights);
      }
    }
    fail(ErrorCode::kInvalidArgument, "{} has no algorithm {} for {}", settings_.name,
         offer.algorithm, ir::describe(graph.ops[offer.ops.back()]));
  }

  backend::Device* device() const override { return const_cast<GpuBackend*>(this); }

 private:
  std::shared_ptr<void> allocate(size_t bytes) override {
    return driver_->allocate(std::max<size_t>(bytes, 1));
  }
  bool shares_host_memory() const override {
    return driver_->info().shares_host_memory && !settings_.route;
  }
  std::shared_ptr<void> share(void* pages, size_t bytes) override {
    return driver_->share(pages, bytes);
  }
  std::unique_ptr<backend::Stream> open_stream() override {
    return std::make_unique<Stream>(*driver_, routes_);
  }
  size_t max_allocation() const override {
    // Kernels take their offsets as 32-bit counts of words.
    return std::min<uint64_t>(driver_->info().max_allocation, uint64_t{sizeof(float)} << 32);
  }

  Target target_for(const ir::Graph& graph, const ir::Op* head = nullptr) const {
    const Precision precision = head != nullptr ? head->precision : Precision::kDefault;
    const bool fp16 =
        precision == Precision::kFloat16 || (settings_.fp16 && precision != Precision::kExact);
    return {graph, driver_->info(), fp16, settings_.exhaustive};
  }

  /// Throws the reason if it has none to add.
  void add_offers(const Target& target, const Fusion& fusion,
                  std::vector<backend::Offer>& offers) const {
    // Each costs the tuner a measurement, and perhaps a program to build.
    constexpr size_t kMostOffers = 8;
    std::vector<backend::Offer> added;
    std::string limit;
    for (const Recipe& recipe : recipes_for(target, fusion)) {
      if (std::string passed = limit_passed(recipe, target.device); !passed.empty()) {
        limit = std::move(passed);
        continue;
      }
      backend::Offer& offer =
          added.emplace_back(backend::make_offer(target.graph, fusion.ops, recipe.algorithm));
      offer.estimate_us = estimate_us(recipe, target.device);
      offer.shared_scratch = recipe.scratch;
      offer.is_narrow = recipe.algorithm.ends_with("-fp16");
      offer.view_offset = recipe.view_offset;
    }
    if (added.empty()) fail(ErrorCode::kUnsupported, "{}", limit);
    std::stable_sort(added.begin(), added.end(),
                     [](const auto& a, const auto& b) { return a.estimate_us < b.estimate_us; });
    if (!settings_.exhaustive) added.resize(std::min(added.size(), kMostOffers));
    offers.insert(offers.end(), added.begin(), added.end());
  }

  std::unique_ptr<Driver> driver_;
  Settings settings_;
  mutable KernelFactory factory_;
  Routes routes_;
};

void apply_word(std::string_view word, Settings& settings) {
  int index = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), index);
  if (error == std::errc() && end == word.data() + word.size() && index >= 0) {
    settings.device = index;
  } else if (word == "fp16") {
    settings.fp16 = true;
  } else if (word == "exhaustive") {
    settings.exhaustive = true;
  } else if (word == "direct") {
    settings.route = Route::kDirect;
  } else if (word == "mapped") {
    settings.route = Route::kMapped;
  } else if (word == "staged") {
    settings.route = Route::kStaged;
  } else {
    fail(ErrorCode::kInvalidArgument,
         "backend {}: '{}' is not a device number, fp16, exhaustive, direct, mapped or staged",
         settings.name, word);
  }
}

}  // namespace

Settings parse_settings(std::string_view id, std::string_view words) {
  Settings settings{words.empty() ? std::string(id) : fmt::format("{}:{}", id, words)};
  for (size_t start = 0; !words.empty() && start <= words.size();) {
    const size_t end = std::min(words.find(':', start), words.size());
    apply_word(words.substr(start, end - start), settings);
    start = end + 1;
  }
  return settings;
}

std::unique_ptr<backend::Backend> make_backend(std::unique_ptr<Driver> driver, Settings settings,
                                               std::string cache_folder) {
  return std::make_unique<GpuBackend>(std::move(driver), std::move(settings),
                                      std::move(cache_folder));
}

std::string program_folder() {
  const std::string cache = cache_directory();
  return cache.empty() ? cache : cache + "/programs";
}

}  // namespace triga::gpu
