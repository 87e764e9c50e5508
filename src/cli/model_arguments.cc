#include "cli/model_arguments.h"

namespace triga::cli {

OptionList ModelArguments::options() {
  const auto limit = [](const char* name, int64_t* target, const char* help) {
    return Option{name, "N", target, help, false, {}, 1, 1e18};
  };
  OptionList options = {
      {"MODEL", "", &path_, "A .tflite, .circle or .onnx file, a bundle, a package or a .conn.json",
       true},
      {"--json", "", &json_, "Print one JSON object, and nothing else"},
  };
  add_group(options, "Limits",
            {
                limit("--max-memory", &memory_bytes_, "Bytes in one tensor, and in one run"),
                limit("--max-operators", &limits_.operators, "Operators in the model"),
                limit("--max-tensors", &limits_.tensors, "Tensors in the model"),
                {"--max-nesting", "N", &nesting_, "Depth of calls between subgraphs"},
                limit("--max-iterations", &limits_.loop_iterations, "Loop iterations in one run"),
            });
  return options;
}

Limits ModelArguments::limits() const {
  Limits limits = limits_;
  limits.memory_bytes = memory_bytes_;
  limits.nesting = static_cast<int>(nesting_);
  return limits;
}

void add_group(OptionList& options, const std::string& heading, const OptionList& more) {
  for (const Option& option : more) options.emplace_back(option).group = heading;
}

}  // namespace triga::cli
