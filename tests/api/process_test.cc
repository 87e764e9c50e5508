// Sessions among the other things that an application does.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <thread>

#include "base/file.h"
#include "base/sanitizers.h"
#include "model_writer/model_writer.h"
#include "models.h"
#include "support/temporary_folder.h"

namespace triga::testing {
namespace {

using ir::OpKind;
using enum ErrorCode;

/// Two layers on rows of 256, with a weight that is packed and a constant that is read as it is.
ir::Graph layers_graph(int rows) {
  GraphBuilder b;
  ir::TensorId x = b.input({rows, 256});
  for (int i = 0; i < 2; ++i) {
    x = b.op(OpKind::kTanh, {b.op(OpKind::kFullyConnected, {x, b.random_constant({256, 256})})});
  }
  return b.finish({b.op(OpKind::kMaximum, {x, b.random_constant({8, 1, 256})})});
}

Floats ramp_of(int rows) {
  Floats values(size_t{256} * rows);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 97) / 970;
  return values;
}

TEST(Process, ASecondThreadInOneSessionGetsAnError) {
  const Model model = model_of(affine_graph());
  std::function<void()> meanwhile;
  add_backend(model, {.id = "slow", .on_run = [&](const ir::Op&, auto) { meanwhile(); }});
  Session session(model, {.backends = {"slow"}, .scheduler = Scheduler::kPriority});
  int refusals = 0;
  meanwhile = [&] {
    std::thread([&] {
      EXPECT_THAT([&] { session.run(); }, fails(kInvalidArgument, "in use"));
      EXPECT_THAT([&] { session.resize_input(0, Dims{9, 2}); }, fails(kInvalidArgument, "in use"));
      EXPECT_THAT([&] { session.output(0); }, fails(kInvalidArgument, "in use"));
      ++refusals;
    }).join();
  };
  EXPECT_EQ(answer(session, {1, 2}), (Floats{3, 5}));
  EXPECT_EQ(refusals, 2);
}

TEST(Process, OverwritingTheFileChangesNoPreparedAnswerAndFailsWhatMustReadIt) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/m.tflite";
  const std::string file = write_model(layers_graph(2));
  for (const std::string backend : {"cpu", "reference"}) {
    for (const size_t new_size : {size_t{0}, file.size() + 1}) {
      write_file(path, file);
      const Model model = Model::open(path);
      const Model unused = Model::open(path);
      Session session(model, {.backends = {backend}});
      const Floats before = answer(session, ramp_of(2));
      Session prepared(Model::open(path), {.backends = {backend}});
      prepared.prepare();

      std::ofstream(path) << std::string(new_size, '\0');
      EXPECT_EQ(answer(session, ramp_of(2)), before);
      EXPECT_EQ(answer(prepared, ramp_of(2)), before);
      EXPECT_THAT([&] { Session(unused).run(); }, fails(kIo, "was overwritten"));
      EXPECT_THAT([&] { session.save_plan(path + ".json"); }, fails(kIo, "was overwritten"));
    }
  }
}

TEST(Process, AChildForkedWhileSessionsArePreparedCanUseTheModel) {
#if defined(TRIGA_UNDER_TSAN) || defined(TRIGA_UNDER_ASAN)
  GTEST_SKIP() << "the sanitizers' own locks do not survive such a fork";
#endif
  const Model model = model_of(layers_graph(1));
  Session first(model);
  const Floats expected = answer(first, ramp_of(1));
  std::atomic<bool> done = false;
  std::thread preparer([&] {
    while (!done) Session(model).prepare();
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      Session session(model, {.threads = 1});
      _exit(answer(session, ramp_of(1)) == expected ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  preparer.join();
}

TEST(Priority, ARunKeepsItsBitsHoweverOftenItIsInterrupted) {
  const Model model = model_of(layers_graph(64));
  const Floats input = ramp_of(64);
  Session urgent(model, {.priority = 1});
  const Floats expected = answer(urgent, input);
  for (const Executor executor : {Executor::kLinear, Executor::kDataflow, Executor::kParallel}) {
    auto background = std::async(std::launch::async, [&] {
      Session session(model, {.executor = executor});
      for (int run = 0; run < 10; ++run) EXPECT_EQ(answer(session, input), expected);
    });
    while (background.wait_for(std::chrono::microseconds(300)) != std::future_status::ready) {
      EXPECT_EQ(answer(urgent, input), expected);
    }
  }
}

TEST(Priority, ARunEndsWithinAKernelAndLeavesTheSessionUsable) {
  GraphBuilder b;
  const ir::TensorId x = b.input({4, 16, 16, 8});
  const ir::TensorId filter = b.random_constant({8, 3, 3, 8});
  Session session(
      model_of(b.finish({b.op(OpKind::kConv2D, {x, filter}, {{"stride_h", 1}, {"stride_w", 1}})})),
      {.threads = 1});
  const Floats expected = answer(session, ramp_of(32));
  int polls = 0;
  session.run({.should_stop = [&] { return ++polls < 0; }});
  ASSERT_GT(polls, 4);
  EXPECT_THAT([&] { session.run({.should_stop = [&] { return --polls == 0; }}); },
              fails(kCancelled));
  EXPECT_EQ(answer(session, ramp_of(32)), expected);
}

}  // namespace
}  // namespace triga::testing
