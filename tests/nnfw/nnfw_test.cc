#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nnfw_experimental.h>
#include <nnfw_internal.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "model_writer/model_writer.h"
#include "support/graph_builder.h"
#include "support/temporary_folder.h"

// What the comparison with ONE's library leaves out: newer calls, settings and packages.
namespace triga {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr NNFW_STATUS kOk = NNFW_STATUS_NO_ERROR;
constexpr NNFW_TYPE kFloat = NNFW_TYPE_TENSOR_FLOAT32;

static_assert(sizeof(nnfw_tensorinfo) == 32 && sizeof(nnfw_operand) == 40);

/// y = x + x, and then `last` of that.
ir::Graph doubler(DataType type = DataType::kFloat32, ir::OpKind last = ir::OpKind::kRelu) {
  testing::GraphBuilder builder;
  const auto quantization =
      type == DataType::kFloat32 ? ir::Quantization{} : testing::quantized(0.5f);
  const ir::TensorId x = builder.input({1, 1, 2, 2}, type, quantization);
  const ir::TensorId y = builder.op(last, {builder.op(ir::OpKind::kAdd, {x, x})});
  ir::Graph graph = builder.finish({y});
  graph.tensors[x].name = "x";
  graph.tensors[y].name = "y";
  return graph;
}

class Nnfw : public ::testing::Test {
 protected:
  using Values = std::array<float, 4>;

  ~Nnfw() override {
    nnfw_close_session(session_);
    for (const char* key : set_) unsetenv(key);
  }

  void set_environment(const char* key, const char* value) {
    setenv(set_.emplace_back(key), value, 1);
  }

  std::string path(const std::string& name) const { return folder_.path() + "/" + name; }

  /// Loads a package with this model and configuration into a new session.
  NNFW_STATUS load(const ir::Module& module, const std::string& config = "") {
    std::filesystem::create_directory(path("metadata"));
    write_file(path("metadata/MANIFEST"), R"({"models": ["m.tflite"], "configs": ["config.cfg"]})");
    write_file(path("metadata/config.cfg"), config);
    write_file(path("m.tflite"), testing::write_model(module));
    nnfw_close_session(session_);
    set_environment("TRIGA_CACHE_DIR", path("cache").c_str());
    EXPECT_EQ(nnfw_create_session(&session_), kOk);
    EXPECT_EQ(nnfw_set_workspace(session_, folder_.path().c_str()), kOk);
    return nnfw_load_model_from_file(session_, folder_.path().c_str());
  }
  NNFW_STATUS load(const ir::Graph& graph, const std::string& config = "") {
    return load(ir::Module{{graph}}, config);
  }

  Values run(const Values& input = {1, -2, 3, 4}) {
    Values output{};
    EXPECT_EQ(nnfw_set_input(session_, 0, kFloat, input.data(), sizeof input), kOk);
    EXPECT_EQ(nnfw_set_output(session_, 0, kFloat, output.data(), sizeof output), kOk);
    EXPECT_EQ(nnfw_run(session_), kOk) << last_error();
    return output;
  }

  /// Prepares, runs, and returns the trace, which names the backends.
  std::string traced_run() {
    EXPECT_EQ(nnfw_prepare(session_), kOk) << last_error();
    EXPECT_EQ(nnfw_set_execute_config(session_, NNFW_RUN_CONFIG_TRACE, nullptr), kOk);
    EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
    EXPECT_EQ(nnfw_reset_execute_config(session_), kOk);
    return read_text(path("trace.chrome.json"));
  }

  /// How `nnfw_prepare` fails.
  std::string refusal() {
    EXPECT_EQ(nnfw_prepare(session_), NNFW_STATUS_ERROR);
    return last_error();
  }

  std::string last_error() {
    char message[512];
    EXPECT_EQ(nnfw_get_last_error_message(session_, message, sizeof message), kOk);
    return message;
  }

  std::string config(const char* key) {
    char value[64] = "";
    EXPECT_EQ(nnfw_get_config(session_, key, value, sizeof value), kOk);
    return value;
  }

  testing::TemporaryFolder folder_;
  nnfw_session* session_ = nullptr;
  std::vector<const char*> set_;
};

TEST_F(Nnfw, TakesAndGivesNchwFloatsForAQuantizedModel) {
  ASSERT_EQ(load(doubler(DataType::kInt8)), kOk);
  nnfw_tensorinfo info;
  ASSERT_EQ(nnfw_input_tensorinfo(session_, 0, &info), kOk);
  EXPECT_EQ(info.dtype, NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED);
  EXPECT_EQ(nnfw_set_input_type(session_, 0, NNFW_TYPE_TENSOR_INT32), NNFW_STATUS_ERROR);
  EXPECT_EQ(nnfw_set_input_type(session_, 0, kFloat), kOk);
  EXPECT_EQ(nnfw_set_output_type(session_, 0, kFloat), kOk);
  EXPECT_EQ(nnfw_set_input_layout(session_, 0, NNFW_LAYOUT_CHANNELS_FIRST), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  ASSERT_EQ(nnfw_input_tensorinfo(session_, 0, &info), kOk);
  EXPECT_EQ(info.dtype, kFloat);
  EXPECT_THAT(std::span(info.dims, 4), ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(run(), ElementsAre(2, 6, 0, 8));
  EXPECT_EQ(nnfw_set_output_layout(session_, 0, NNFW_LAYOUT_CHANNELS_FIRST), kOk);
  EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
}

TEST_F(Nnfw, FollowsTheTypeOfEachBuffer) {
  ASSERT_EQ(load(doubler(DataType::kInt8)), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  // The second type is what programs for ONE's newer releases may pass.
  for (const NNFW_TYPE type : {NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED, kFloat}) {
    EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
    std::array<int8_t, 4> input = {1, -2, 3, 4}, output{};
    ASSERT_EQ(nnfw_set_input(session_, 0, type, input.data(), sizeof input), kOk);
    ASSERT_EQ(nnfw_set_output(session_, 0, type, output.data(), sizeof output), kOk);
    ASSERT_EQ(nnfw_run(session_), kOk);
    EXPECT_THAT(output, ElementsAre(2, 0, 6, 8));
  }
}

TEST_F(Nnfw, InfersShapesThatAreSetBeforePrepare) {
  ASSERT_EQ(load(doubler()), kOk);
  nnfw_tensorinfo info{kFloat, 4, {4, 1, 1, 1}};
  ASSERT_EQ(nnfw_set_input_tensorinfo(session_, 0, &info), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  ASSERT_EQ(nnfw_output_tensorinfo(session_, 0, &info), kOk);
  EXPECT_THAT(std::span(info.dims, 4), ElementsAre(4, 1, 1, 1));
}

TEST_F(Nnfw, NeverWritesPastAShortOutput) {
  ASSERT_EQ(load(doubler()), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  Values input = {1, 2, 3, 4}, output{};
  nnfw_set_input(session_, 0, kFloat, input.data(), sizeof input);
  nnfw_set_output(session_, 0, kFloat, output.data(), sizeof output - 4);
  EXPECT_EQ(nnfw_run(session_), NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
  EXPECT_EQ(nnfw_run_async(session_), kOk);
  EXPECT_EQ(nnfw_await(session_), NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
  EXPECT_EQ(output[3], 0);
  char too_short[4];
  EXPECT_EQ(nnfw_get_last_error_message(session_, too_short, 4),
            NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
  EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
}

TEST_F(Nnfw, LoadsFromMemoryAndKeepsOutputsItself) {
  std::string file = testing::write_model(doubler(), format::Dialect::kCircle);
  ASSERT_EQ(nnfw_create_session(&session_), kOk);
  ASSERT_EQ(
      nnfw_load_circle_from_buffer(session_, reinterpret_cast<uint8_t*>(file.data()), file.size()),
      kOk);
  uint32_t index = 9;
  EXPECT_EQ(nnfw_output_tensorindex(session_, "y", &index), kOk);
  EXPECT_EQ(index, 0);
  ASSERT_EQ(nnfw_set_prepare_config(session_, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, nullptr), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  const Values input = {1, -2, 3, 4};
  nnfw_set_input(session_, 0, kFloat, input.data(), sizeof input);
  nnfw_tensorinfo info;
  const void* output = nullptr;
  EXPECT_EQ(nnfw_get_output(session_, 0, &info, &output), NNFW_STATUS_INVALID_STATE);
  ASSERT_EQ(nnfw_run(session_), kOk);
  ASSERT_EQ(nnfw_get_output(session_, 0, &info, &output), kOk);
  EXPECT_THAT(*static_cast<const Values*>(output), ElementsAre(2, 0, 6, 8));
  EXPECT_EQ(nnfw_run_async(session_), kOk);
  EXPECT_EQ(nnfw_close_session(std::exchange(session_, nullptr)), kOk);
}

TEST_F(Nnfw, RunsACustomOperatorThatIsRegisteredAfterLoading) {
  ir::Graph graph = doubler();
  graph.ops[1].kind = ir::OpKind::kCustom;
  graph.ops[1].attributes = {{"custom_code", "Shift"}, {"custom_options", "\x05"}};
  ASSERT_EQ(load(graph), kOk) << last_error();
  EXPECT_THAT(refusal(), HasSubstr("'Shift' needs nnfw_register_custom_op_info"));
  custom_kernel_registration_info shift{
      [](nnfw_custom_kernel_params* params, char* options, size_t) {
        const auto* from = static_cast<const float*>(params->inputs[0].allocation);
        auto* to = static_cast<float*>(params->outputs[0].allocation);
        for (int i = 0; i < params->inputs[0].type.rank; ++i) to[i] = from[i] + options[0];
      }};
  ASSERT_EQ(nnfw_register_custom_op_info(session_, "Shift", &shift), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  EXPECT_THAT(run(), ElementsAre(7, 1, 11, 13));
}

TEST_F(Nnfw, SwitchesSignatures) {
  ir::Module module{{doubler(), doubler(DataType::kFloat32, ir::OpKind::kNeg)}};
  module.signatures = {{"relu", 0, {{"x", 0}}, {{"y", 2}}}, {"neg", 1, {{"x", 0}}, {{"y", 2}}}};
  ASSERT_EQ(load(module), kOk);
  EXPECT_EQ(nnfw_configure_signature(session_, "other"), NNFW_STATUS_ERROR);
  ASSERT_EQ(nnfw_configure_signature(session_, "neg"), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  EXPECT_THAT(run(), ElementsAre(-2, 4, -6, -8));
  ASSERT_EQ(nnfw_set_signature_run(session_, "relu"), kOk);
  EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
}

TEST_F(Nnfw, ACallBeatsTheEnvironmentWhichBeatsThePackage) {
  const std::string file =
      "\xef\xbb\xbf"
      "BACKENDS=ruy\r\n EXECUTOR = Linear\r\n\r\nEXECUTOR\t=Dataflow # last\r\n";
  ASSERT_EQ(load(doubler(), file), kOk);
  EXPECT_EQ(config("BACKENDS"), "ruy");
  EXPECT_EQ(config("EXECUTOR"), "Dataflow");
  set_environment("EXECUTOR", "Parallel");
  set_environment("BACKENDS", "");
  ASSERT_EQ(load(doubler(), file), kOk);
  EXPECT_EQ(config("BACKENDS"), "ruy");
  EXPECT_EQ(config("EXECUTOR"), "Parallel");
  EXPECT_EQ(nnfw_set_config(session_, "EXECUTOR", "Linear"), kOk);
  EXPECT_EQ(nnfw_set_config(session_, "BACKENDS", "cpu"), NNFW_STATUS_ERROR);
  EXPECT_EQ(config("EXECUTOR"), "Linear");
  EXPECT_EQ(nnfw_prepare(session_), kOk) << last_error();
}

TEST_F(Nnfw, NamesABadSetting) {
  for (const auto& [line, message] : {std::pair{"EXECUTOR=Fast", "EXECUTOR is 'Fast'"},
                                      {"NUM_THREADS=2x", "NUM_THREADS is '2x'"},
                                      {"OP_BACKEND_MAP=cpu", "is not INDEX=BACKEND"},
                                      {"BACKENDS=trix", "none of the backends 'trix'"}}) {
    ASSERT_EQ(load(doubler(), line), kOk);
    EXPECT_THAT(refusal(), HasSubstr(message));
  }
}

TEST_F(Nnfw, PlacesOperatorsByOrderPinsOrCost) {
  const std::string npu = SIMULATED_NPU ":id=slowpoke:launch_us=500";
  const auto trace_with = [&](const std::string& lines) {
    EXPECT_EQ(load(doubler(), lines), kOk);
    return traced_run();
  };
  const auto uses_npu = HasSubstr("slowpoke");
  EXPECT_THAT(trace_with("BACKENDS=" + npu + ";cpu"), uses_npu);
  EXPECT_THAT(trace_with("BACKENDS=reference;" + npu), Not(uses_npu));
  EXPECT_THAT(trace_with("OP_BACKEND_BinaryArithmetic=" + npu + "\nBACKENDS=reference;" + npu),
              uses_npu);
  EXPECT_THAT(trace_with("OP_BACKEND_Conv2D=" + npu + "\nBACKENDS=reference;" + npu),
              Not(uses_npu));
  EXPECT_THAT(trace_with("OP_BACKEND_MAP=0=" + npu + "\nBACKENDS=reference;" + npu), uses_npu);
  EXPECT_THAT(trace_with("USE_SCHEDULER=false\nBACKENDS=" + npu + ";acl_neon"), Not(uses_npu));
}

TEST_F(Nnfw, ProfilingFillsTheCache) {
  ASSERT_EQ(load(doubler(), "PROFILING_MODE=1\nNUM_THREADS=1\nTRACING_MODE=1"), kOk);
  ASSERT_EQ(nnfw_prepare(session_), kOk);
  EXPECT_FALSE(std::filesystem::is_empty(path("cache")));
  EXPECT_THAT(run(), ElementsAre(2, 0, 6, 8));
  EXPECT_EQ(nnfw_close_session(std::exchange(session_, nullptr)), kOk);
  EXPECT_THAT(read_text(path("trace.chrome.json")), HasSubstr("traceEvents"));
}

}  // namespace
}  // namespace triga
