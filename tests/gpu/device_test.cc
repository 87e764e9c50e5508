// What only a real driver can show. The kernels' results are checked in tests/kernels.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "backend/cuda/cuda_backend.h"
#include "backend/gpu/programs.h"
#include "backend/opencl/opencl_backend.h"
#include "gpu/fake_driver.h"
#include "support/graph_builder.h"

namespace triga::testing {
namespace {

/// A backend's id.
class RealDevice : public ::testing::TestWithParam<std::string> {
 protected:
  static std::unique_ptr<backend::Backend> open(std::string_view words) {
    return GetParam() == "cuda" ? cuda::make_backend(words) : opencl::make_backend(words);
  }

  void SetUp() override {
    const std::string absence = error_of([&] { backend_ = open(""); });
    if (!absence.empty()) GTEST_SKIP() << absence;
    const ir::TensorId x = net_.input({kCount});
    net_.op(ir::OpKind::kNeg, {x});
  }

  /// Negates `values` an odd number of times, in several runs on a stream of its own.
  std::vector<float> negate_often(const backend::Kernel& kernel, std::vector<float> values) const {
    const size_t bytes = values.size() * sizeof(float);
    const auto buffer = backend_->device()->allocate(2 * bytes);
    const auto stream = backend_->device()->open_stream();
    const backend::Address halves[] = {{buffer.get(), 0}, {buffer.get(), bytes}};
    ThreadGroup threads;
    for (int run = 0; run < 5; ++run) {
      stream->upload(halves[0], values.data(), bytes);
      for (int step = 0; step < 7; ++step) {
        kernel.run(
            {{&halves[step % 2], 1}, {&halves[1 - step % 2], 1}, {}, {}, threads, stream.get()});
      }
      stream->download(values.data(), halves[1], bytes);
      stream->wait();
    }
    return values;
  }

  std::unique_ptr<backend::Kernel> prepare() {
    const backend::Offers answer = backend_->offer(ir::Topology(net_.graph()), 0);
    return backend_->prepare(net_.graph(), answer.offers.at(0), weights_);
  }

  static constexpr int kCount = 1001;
  std::unique_ptr<backend::Backend> backend_;
  GraphBuilder net_;
  backend::WeightCache weights_;
};

TEST_P(RealDevice, EveryRouteCarriesBytesAtAnyOffset) {
  for (const char* route : {"", "direct", "mapped", "staged"}) {
    const auto backend = open(route);
    const auto stream = backend->device()->open_stream();
    for (const size_t bytes : {0, 1, 4099, 1500001}) {
      const auto buffer = backend->device()->allocate(bytes + 3);
      std::vector<uint8_t> sent(bytes);
      std::vector<uint8_t> received(bytes);
      std::iota(sent.begin(), sent.end(), 1);
      stream->upload({buffer.get(), 3}, sent.data(), bytes);
      stream->download(received.data(), {buffer.get(), 3}, bytes);
      stream->wait();
      EXPECT_TRUE(received == sent) << route << ", " << bytes << " bytes";
    }
  }
}

TEST_P(RealDevice, WorksOnSharedPages) {
  struct alignas(backend::kPageBytes) Pages {
    float values[2][backend::kPageBytes / sizeof(float)];
  };
  const auto pages = std::make_unique<Pages>();
  const auto buffer = backend_->device()->share(pages.get(), sizeof(Pages));
  const auto kernel = prepare();
  const auto stream = backend_->device()->open_stream();
  const backend::Address input{buffer.get()};
  const backend::Address output{buffer.get(), backend::kPageBytes};
  ThreadGroup threads;
  for (const float value : {1.0f, 2.0f}) {
    std::fill_n(pages->values[0], kCount, value);
    stream->upload(input, pages->values[0], kCount * sizeof(float));
    kernel->run({{&input, 1}, {&output, 1}, {}, {}, threads, stream.get()});
    stream->download(pages->values[1], output, kCount * sizeof(float));
    stream->wait();
    EXPECT_EQ(std::count(pages->values[1], pages->values[1] + kCount, -value), kCount);
  }
}

TEST_P(RealDevice, ThreadsShareAKernel) {
  const auto kernel = prepare();
  std::vector<std::vector<float>> results(4);
  std::vector<std::thread> threads(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    threads[i] = std::thread(
        [&, i] { results[i] = negate_often(*kernel, std::vector<float>(kCount, i + 1.0f)); });
  }
  for (std::thread& thread : threads) thread.join();
  for (size_t i = 0; i < results.size(); ++i) EXPECT_THAT(results[i], ::testing::Each(-1.0f - i));
}

TEST_P(RealDevice, TheStreamOutlivesAnErrorWhileItIsTimed) {
  const auto kernel = prepare();
  const auto buffer = backend_->device()->allocate(2 * kCount * sizeof(float));
  const auto stream = backend_->device()->open_stream();
  const backend::Address input{buffer.get()};
  const backend::Address output{buffer.get(), kCount * sizeof(float)};
  const std::vector<float> ones(kCount, 1);
  ThreadGroup threads;
  const auto run = [&] { kernel->run({{&input, 1}, {&output, 1}, {}, {}, threads, stream.get()}); };
  stream->upload(input, ones.data(), kCount * sizeof(float));
  EXPECT_EQ(error_of([&] { stream->time_us([] { fail(ErrorCode::kCancelled, "stop"); }); }),
            "stop");
  EXPECT_GT(stream->time_us(run), 0);

  float last = 0;
  stream->download(&last, {buffer.get(), (2 * kCount - 1) * sizeof(float)}, sizeof(float));
  stream->wait();
  EXPECT_EQ(last, -1);
}

TEST_P(RealDevice, ErrorsNameTheCause) {
  EXPECT_THAT(error_of([] { open("99"); }), ::testing::HasSubstr("device 99: the last is"));
  EXPECT_THAT(error_of([&] { backend_->device()->allocate(size_t{1} << 50); }),
              ::testing::HasSubstr(" failed"));
}

INSTANTIATE_TEST_SUITE_P(Gpu, RealDevice, ::testing::Values("opencl", "cuda"),
                         [](const auto& test) { return test.param; });

TEST(OpenClDriver, LoadsItsOwnBinariesAndReportsTheCompilersErrors) {
  std::unique_ptr<gpu::Driver> driver;
  const std::string absence = error_of([&] { driver = opencl::open_driver(0); });
  if (!absence.empty()) GTEST_SKIP() << absence;
  const gpu::Source source = gpu::source_of({"unpool", 64});
  EXPECT_NE(driver->load(source, driver->build(source)->binary()), nullptr);
  EXPECT_NE(error_of([&] { driver->load(source, "not a program"); }), "");
  EXPECT_THAT(error_of([&] {
                driver->build({"k", 1, "__kernel void k() { undeclared = 1; }"});
              }),
              ::testing::HasSubstr("undeclared"));
}

}  // namespace
}  // namespace triga::testing
