#include <filesystem>
#include <thread>

#include "base/file.h"
#include "plan/fake_backends.h"
#include "plan/validation.h"
#include "profile/identity.h"
#include "profile/store_file.h"
#include "profile/stored_json.h"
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
    body_.name = "body";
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

  /// The plan is refused if it must hold in full, and otherwise gives `placement` and a warning.
  void expect_shortfall(const std::string& words,
                        const std::vector<std::string>& placement = {"npu", "gpu", "npu"}) {
    options_.strict = true;
    expect_refusal(words);
    options_.strict = false;
    load();
    EXPECT_EQ(tuned_placement(), placement) << words;
    EXPECT_THAT(planner_->take_warnings(), Contains(AllOf(HasSubstr(path_), HasSubstr(words))));
    planner_->plan(graph_);
    EXPECT_THAT(planner_->take_warnings(), IsEmpty());
  }

  void edit(const std::string& from, const std::string& to) {
    std::string text = read_text(path_);
    write_file(path_, text.replace(text.find(from), from.size(), to));
  }

  /// Leaves the first plan as version 1 had it.
  void make_version_1() {
    profile::Json file = profile::Json::parse(read_text(path_));
    file["version"] = 1;
    file["graphs"].erase(1);
    for (profile::Json& step : file["graphs"][0]["steps"]) {
      if (step.contains("nodes")) step["operators"] = step["nodes"];
      step.erase("nodes");
    }
    write_file(path_, file.dump());
  }

  /// The graph as a new pass might leave it: its second operator has become two.
  ir::Graph rewritten() const {
    ir::Graph graph = graph_;
    ir::Op extra = graph.ops[1];
    extra.inputs[0] = graph.ops[1].outputs[0] = graph.add(graph.output(extra));
    graph.ops.insert(graph.ops.begin() + 2, extra);
    return graph;
  }

  ir::Graph body_ = chain_of({kSub});
  std::string path_ = folder_.path() + "/plan.json";
};

TEST_F(PlanFile, HoldsEveryGraphAndLeavesOthersToEstimates) {
  const double predicted_us = planner_->plan(graph_).predicted_us;
  const ir::Graph larger = chain_of({kAdd, kSub, kAdd}, {1, 2, 2, 8});
  edit(R"("release": ")", R"("release": "0.)");
  load();
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
  EXPECT_EQ(planner_->plan(graph_).predicted_us, predicted_us);
  EXPECT_THAT(placement_of(planner_->plan(body_)), Each("npu"));
  EXPECT_THAT(placement_of(planner_->plan(larger)), Each("reference"));
  EXPECT_TRUE(planner_->explain(graph_, planner_->plan(graph_)).tuned);
  EXPECT_THAT(planner_->take_warnings(), IsEmpty());

  options_.strict = true;
  load();
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
  EXPECT_THAT([&] { planner_->plan(larger); },
              ThrowsMessage<Error>(HasSubstr("with inputs of shapes [1,2,2,8]")));
}

TEST_F(PlanFile, IsRefusedForAnotherModelOrAgainstAPin) {
  expect_refusal("made for another model", "another");
  options_.pins = {{Pin::By::kType, "SUB", "npu"}};
  expect_refusal("operator 1 (SUB) is pinned to npu");
}

TEST_F(PlanFile, IsRefusedWhenDamaged) {
  const std::string sound = read_text(path_);
  const std::vector<std::array<std::string, 3>> changes = {
      {R"("version": 2)", R"("version": 3)", "another version"},
      {R"("backend": 0)", R"("backend": 5)", "backend must be a whole number"},
      {R"("nodes")", R"("notes")", "damaged"},
  };
  for (const auto& [from, to, words] : changes) {
    write_file(path_, sound);
    edit(from, to);
    expect_refusal(words);
  }
}

TEST_F(PlanFile, KeepsItsBackendsWhereItsStepsNoLongerHold) {
  const std::string sound = read_text(path_);
  const std::vector<std::array<std::string, 3>> changes = {
      {profile::host_hardware(), "Z80", "its processor is 'Z80'"},
      {R"("hardware": "fake")", R"("hardware": "old")", "its npu is 'old'"},
      {R"("algorithm": "0")", R"("algorithm": "9")", "1 of its 3 decisions"},
      {R"("tensor": 0)", R"("tensor": 4)", "copies a tensor that is not there"},
      {R"("layout": "nchw")", R"("layout": "nchw8c")", "not there"},
      {R"("cores": 0)", R"("cores": 1)", "books the wrong cores"},
  };
  for (const auto& [from, to, words] : changes) {
    write_file(path_, sound);
    edit(from, to);
    expect_shortfall(words);
  }
}

TEST_F(PlanFile, MakesDoWithFewerThreadsAndBackends) {
  options_.threads = 1;
  expect_shortfall("made for 2 threads");
  EXPECT_EQ(planner_->plan(graph_).threads, 1);
  options_.threads = 2;
  edit(R"("name": "npu")", R"("name": "/lib/npu.so")");
  expect_shortfall("name its path among the backends", {"gpu", "gpu", "gpu"});
}

TEST_F(PlanFile, FollowsTheFilesOperatorsThroughARewrite) {
  graph_ = rewritten();
  expect_shortfall("0 of its 3 decisions", {"npu", "gpu", "gpu", "npu"});

  // Saved again, it is a plan of the graph as it now is.
  planner_->save(path_, "model", {{&graph_}});
  options_.strict = true;
  load();
  EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "gpu", "npu"));
  EXPECT_THAT(placement_of(planner_->plan(body_)), Each("npu"));
}

TEST_F(PlanFile, LosesOnlyTheKernelThatFailsToPrepare) {
  load();
  const Rejection rejections[] = {{"npu", 0, "out of memory"}};
  const Plan plan = planner_->plan(graph_, rejections);
  EXPECT_THAT(placement_of(plan), ElementsAre("gpu", "gpu", "npu"));
  EXPECT_EQ(planner_->explain(graph_, plan, rejections).replaced_decisions, 1);
  EXPECT_THAT(planner_->take_warnings(), ElementsAre(HasSubstr("out of memory")));
}

TEST_F(PlanFile, OfVersion1IsMigratedBeforeTheRewrites) {
  make_version_1();
  for (const bool hash_holds : {true, false}) {
    if (!hash_holds) edit(R"("graph":")", R"("graph":"0)");
    load();
    planner_->migrate_plans(graph_);
    EXPECT_THAT(tuned_placement(), ElementsAre("npu", "gpu", "npu"));
    EXPECT_THAT(planner_->take_warnings(), IsEmpty());
    EXPECT_THAT(placement_of(planner_->plan(rewritten())), ElementsAre("npu", "gpu", "gpu", "npu"));
  }
}

TEST_F(PlanFile, OfVersion1KeepsItsBackendsAndThreadsThoughItsNumbersMeanNothing) {
  make_version_1();
  options_.threads = 4;
  load();
  graph_ = rewritten();
  planner_->migrate_plans(graph_);
  EXPECT_THAT(tuned_placement(), Each(::testing::AnyOf("npu", "gpu")));
  EXPECT_EQ(planner_->plan(graph_).threads, 2);
  EXPECT_THAT(planner_->take_warnings(), ElementsAre(HasSubstr("3 of its 3 decisions")));
}

TEST_F(PlanFile, OfVersion1SurvivesSavingBeforeItIsMigrated) {
  make_version_1();
  load();
  planner_->save(path_, "model", {});
  load();
  planner_->migrate_plans(graph_);
  EXPECT_THAT(placement_of(planner_->plan(rewritten())), ElementsAre("npu", "gpu", "gpu", "npu"));
}

}  // namespace
}  // namespace triga::plan
