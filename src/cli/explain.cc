#include <fmt/core.h>

#include "api/access.h"
#include "api/session_core.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/planning.h"

namespace triga::cli {
namespace {

class ExplainCommand : public Command {
 public:
  OptionList options() override {
    OptionList options = planning_.options();
    add_group(options, "Options",
              {
                  output_option("--html", &html_file_, "Also write the plan as a page"),
                  output_option("--dot", &dot_file_, "Also write the plan as a graph for Graphviz"),
                  {"--seconds", "S", &seconds_,
                   "How long to run it for measured times, 0 for not at all; default: 0.2"},
              });
    return options;
  }

  ExitStatus run() override {
    Session session = planning_.open();
    const std::vector<explain::Explanation> graphs = api::Access::core(session).explain(seconds_);
    if (!html_file_.empty()) write_file(html_file_, explain::to_html(graphs));
    if (!dot_file_.empty()) write_file(dot_file_, explain::to_dot(graphs));
    planning_.trace_one_run(session);
    fmt::print("{}", planning_.json() ? explain::to_json(graphs) : explain::to_text(graphs));
    return kSuccess;
  }

 private:
  Planning planning_;
  std::string html_file_;
  std::string dot_file_;
  double seconds_ = 0.2;
};

}  // namespace

std::unique_ptr<Command> make_explain() { return std::make_unique<ExplainCommand>(); }

}  // namespace triga::cli
