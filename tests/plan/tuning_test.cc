#include <filesystem>
#include <thread>

#include "base/file.h"
#include "plan/fake_backends.h"
#include "plan/validation.h"
#include "profile/identity.h"
#include "profile/store_file.h"
#include "support/thread_groups.h"
#include "triga/error.h"

namespace triga::plan {
namespace {

using enum ir::OpKind;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

/// Sleeps through a whole run, and reports the given times for its steps.
class FakeTrial : public Trial {
 public:
  FakeTrial(int sleep_ms, std::vector<double> step_us)
      : sleep_ms_(sleep_ms), step_us_(std::move(step_us)) {}

  void run(std::span<double> step_us) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(sleep_ms_));
    std::copy_n(step_us_.begin(), std::min(step_us.size(), step_us_.size()), step_us.begin());
  }

 private:
  int sleep_ms_;
  std::vector<double> step_us_;
};

/// Two devices, each of which is slow at what it claims to be fast at. Their clocks are fake, so
/// what tuning finds is certain.
class Tuning : public PlannerTest {
 protected:
  Tuning() {
    add_device("gpu", {{{kAdd}, 1e4, 9e5}, {{kSub}, 2e4, 1e5}});
    add_device("npu", {{{kAdd}, 2e4, 1e5}, {{kSub}, 1e4, 9e5}}).layout = ir::Layout::kPlanar;
    tuning_.model = "model";
    tuning_.budget_seconds = 1000;
    tuning_.with_threads = [](int threads, const std::function<void(ThreadGroup&)>& body) {
      testing::InterleavedGroup group(threads);
      body(group);
    };
  }

  /// With a new planner, as a new process would.
  TuneReport tune() {
    planner_ = make_planner();
    return planner_->tune({{{&graph_, make_trial_}}}, tuning_);
  }

  std::vector<std::string> tuned_placement() const {
    const Plan plan = planner_->plan(graph_);
    validate(graph_, plan);
    return placement_of(plan);
  }

  ir::Graph graph_ = chain_of({kAdd, kSub, kAdd});
  tune::TuneOptions tuning_;
  std::function<std::unique_ptr<Trial>(const Plan&)> make_trial_;
  std::unique_ptr<Planner> planner_;
};

TEST_F(Tuning, CorrectsEstimatesAndFillsEveryRecordAtOnce) {
  EXPECT_THAT(placement_of(plan_of(graph_)), ElementsAre("gpu", "npu", "gpu"));
  EXPECT_FALSE(std::filesystem::exists(folder_.path() + "/cache"));
  const TuneReport report = tune();
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
  EXPECT_THAT(report.warnings, IsEmpty());
  // Each device's two kernels, upload and download, and two changes of layout.
  EXPECT_EQ(report.measured, 10);
  // The two ADDs are alike.
  EXPECT_EQ(backends_["gpu"]->kernels_prepared, 2);
  for (const Explanation::Step& step : planner_->explain(graph_, planner_->plan(graph_)).steps) {
    EXPECT_EQ(step.source, "measured");
    for (const Explanation::Alternative& other : step.alternatives) {
      EXPECT_EQ(other.source, other.backend == "reference" ? "estimated" : "measured");
    }
  }
}

TEST_F(Tuning, MeasuresNothingAgainEvenForAnotherModel) {
  options_.threads = 2;
  const int measured = tune().measured;
  const int transfers = backends_["gpu"]->transfers;
  graph_ = chain_of({kSub, kAdd});
  tuning_.model = "another";
  const TuneReport second = tune();
  EXPECT_EQ(second.measured, 0);
  EXPECT_EQ(second.reused, measured);
  EXPECT_EQ(backends_["gpu"]->kernels_prepared, 2);
  EXPECT_EQ(backends_["gpu"]->transfers, transfers);
  EXPECT_THAT(tuned_placement(), ElementsAre("gpu", "npu"));
}

TEST_F(Tuning, AnOverlappingPlanThatWasRightUntunedGetsItsMeasuredTimes) {
  graph_ = chain_of({kMul});
  add_device("dsp", {{{kMul}, 10, 3000}});
  options_.executor = Executor::kParallel;
  tune();
  EXPECT_GT(planner_->plan(graph_).predicted_us, 3000);
}

TEST_F(Tuning, SkipsAHopelessKernel) {
  add_cpu("cpu", {{{kAdd}, 10}, {{kSub}, 10}});
  EXPECT_GT(tune().estimated, 0);
  EXPECT_EQ(backends_["reference"]->kernels_prepared, 0);
}

TEST_F(Tuning, StillGivesAPlanWithNoBudget) {
  tuning_.budget_seconds = 0;
  EXPECT_EQ(tune().measured, 0);
  EXPECT_THAT(tuned_placement(), ElementsAre("gpu", "npu", "gpu"));
}

TEST_F(Tuning, KeepsWhatItMeasuredWhenItIsStopped) {
  tuning_.progress = [](std::string_view, double) { throw Error(ErrorCode::kCancelled, "stop"); };
  EXPECT_THROW(tune(), Error);
  tuning_.progress = nullptr;
  EXPECT_GT(tune().reused, 0);
}

TEST_F(Tuning, ReportsProgressThatNeverFalls) {
  std::vector<double> shares;
  tuning_.progress = [&](std::string_view, double done) { shares.push_back(done); };
  tune();
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  EXPECT_THAT(shares, AllOf(::testing::SizeIs(::testing::Gt(2)), Each(::testing::Le(1))));
}

TEST_F(Tuning, LetsTheClockOverruleThePrediction) {
  graph_ = chain_of({kAdd, kSub});
  backends_["gpu"]->rows[0].true_us = 1.1e5;
  make_trial_ = [](const Plan& plan) {
    const bool on_gpu = placement_of(plan) == std::vector<std::string>{"gpu", "gpu"};
    return std::make_unique<FakeTrial>(on_gpu ? 0 : 10, std::vector<double>());
  };
  const TuneReport report = tune();
  EXPECT_THAT(tuned_placement(), Each("gpu"));
  EXPECT_THAT(report.contenders, Contains(AllOf(Field(&TuneReport::Contender::name, "gpu alone"),
                                                Field(&TuneReport::Contender::chosen, true))));
}

TEST_F(Tuning, DropsAPlanThatFailsToRun) {
  make_trial_ = [](const Plan& plan) {
    if (placement_of(plan)[1] != "gpu" || placement_of(plan)[0] != "gpu") {
      throw Error(ErrorCode::kRuntime, "the npu is lost");
    }
    return std::make_unique<FakeTrial>(0, std::vector<double>());
  };
  tune();
  EXPECT_THAT(tuned_placement(), Each("gpu"));
}

TEST_F(Tuning, UsesTheCacheAndOpensOnlyThePlansBackends) {
  add_device("idle", {});
  options_.backends.clear();
  EXPECT_FALSE(tune().from_cache);
  EXPECT_TRUE(tune().from_cache);
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
  EXPECT_EQ(backends_["idle"]->times_opened, 1);

  options_.threads = 2;
  EXPECT_FALSE(tune().from_cache);
  graph_ = chain_of({kAdd, kSub, kAdd}, {1, 2, 2, 8});
  EXPECT_FALSE(tune().from_cache);
  backends_["npu"]->hardware = "newer";
  EXPECT_THAT(tune().warnings, ElementsAre(HasSubstr("its npu is 'fake', and this is 'newer'")));
}

TEST_F(Tuning, RecoversFromADamagedCache) {
  tune();
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder_.path())) {
    if (file.is_regular_file()) std::filesystem::resize_file(file, file.file_size() / 2);
  }
  const TuneReport report = tune();
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("damaged"), HasSubstr("damaged")));
  EXPECT_EQ(report.measured, 10);
  EXPECT_TRUE(tune().from_cache);
}

TEST_F(Tuning, OnlyWarnsOfACacheThatCannotBeWritten) {
  write_file(folder_.path() + "/cache", "a file where the folder should be");
  EXPECT_THAT(tune().warnings, Contains(HasSubstr("cannot write")));
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
}

TEST_F(Tuning, FillsANamedStoreWhichThenGuidesUntunedPlans) {
  options_.profile = folder_.path() + "/store.json";
  tune();
  EXPECT_FALSE(std::filesystem::exists(profile::cached_store_path()));
  EXPECT_THAT(placement_of(plan_of(graph_)), ElementsAre("npu", "gpu", "npu"));
}

TEST_F(Tuning, NeverOverwritesAProfileThatIsNotItsOwn) {
  for (const std::string text : {R"({"gpu": {"Add": {"0": [[1, 2]]}}})", "{}"}) {
    use_profile(text);
    tune();
    EXPECT_EQ(read_text(options_.profile), text);
  }
  use_profile("notes");
  EXPECT_THAT([&] { tune(); }, ThrowsMessage<Error>(HasSubstr("damaged")));
  EXPECT_EQ(read_text(options_.profile), "notes");
}

class PlanFile : public Tuning {
 protected:
  PlanFile() {
    options_.threads = 2;
    tune();
    const ir::Graph* const graphs[] = {&graph_, &body_};
    planner_->save(path_, "model", graphs);
    options_.backends = {"reference"};
  }

  void load(const std::string& model = "model") {
    planner_ = make_planner();
    planner_->load(path_, model);
  }

  void expect_refusal(const std::string& words, const std::string& model = "model") {
    const auto use = [&] {
      load(model);
      planner_->plan(graph_);
    };
    EXPECT_THAT(use, ThrowsMessage<Error>(AllOf(HasSubstr(path_), HasSubstr(words))));
  }

  ir::Graph body_ = chain_of({kSub});
  std::string path_ = folder_.path() + "/plan.json";
};

TEST_F(PlanFile, HoldsEveryGraphAndLeavesOthersToEstimates) {
  const double predicted_us = planner_->plan(graph_).predicted_us;
  load();
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
  EXPECT_EQ(planner_->plan(graph_).predicted_us, predicted_us);
  EXPECT_THAT(placement_of(planner_->plan(body_)), Each("npu"));
  EXPECT_THAT(placement_of(planner_->plan(chain_of({kAdd}))), Each("reference"));
  EXPECT_TRUE(planner_->explain(graph_, planner_->plan(graph_)).tuned);
}

TEST_F(PlanFile, IsRefusedWhereItDoesNotHold) {
  expect_refusal("made for another model", "another");
  options_.threads = 1;
  expect_refusal("made for 2 threads");
  options_.threads = 2;
  options_.pins = {{Pin::By::kType, "SUB", "npu"}};
  expect_refusal("operator 1 (SUB) is pinned to npu");
  backends_.erase("npu");
  expect_refusal("npu is not installed");
}

TEST_F(PlanFile, IsRefusedWhenDamaged) {
  const std::string sound = read_text(path_);
  const std::vector<std::array<std::string, 3>> changes = {
      {profile::host_hardware(), "Z80", "another hardware"},
      {R"("version": 1)", R"("version": 2)", "another version"},
      {R"("algorithm": "0")", R"("algorithm": "9")", "does not offer '9'"},
      {R"("backend": 0)", R"("backend": 5)", "backend must be a whole number"},
      {R"("tensor": 0)", R"("tensor": 4)", "copies a tensor that is not there"},
      {R"("layout": "nchw")", R"("layout": "nchw8c")", "not there"},
      {R"("cores": 0)", R"("cores": 1)", "books the wrong cores"},
      {R"("name": "npu")", R"("name": "/lib/npu.so")", "name its path among the backends"},
  };
  for (const auto& [from, to, words] : changes) {
    std::string text = sound;
    write_file(path_, text.replace(text.find(from), from.size(), to));
    expect_refusal(words);
  }
}

}  // namespace
}  // namespace triga::plan
