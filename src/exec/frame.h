#pragma once

#include <memory>
#include <span>
#include <vector>

#include "exec/control.h"
#include "exec/resources.h"
#include "exec/run.h"

namespace triga::exec {

/// A Program bound to one session's memory, streams and state. It runs single steps; in what order
/// and on which threads is an executor's business.
class Frame {
 public:
  using ControlFactory = FunctionRef<std::unique_ptr<Control>(const ir::Op&)>;

  /// `variables` has a value for each variable tensor, by id. All arguments but `make_control`,
  /// and those values, must outlive the frame.
  Frame(const Program& program, Resources& resources, Workspace& workspace, Values variables,
        ControlFactory make_control);

  const Program& program() const { return program_; }
  Resources& resources() const { return resources_; }

  /// Gives the outputs their shapes, and points the steps at this run's memory. Only the operands
  /// in regions that have moved are touched.
  void bind(Values inputs, Values outputs);

  /// `cores` are those that `threads` run on.
  void run_step(int index, ThreadGroup& threads, std::span<const int> cores, Run& run);

  /// Waits for all devices. After a failure, `quietly` drops what they have to report.
  void drain(bool quietly);

 private:
  struct Binding {
    void* base = nullptr;
    std::vector<int> operands;
  };
  struct ControlSite {
    std::unique_ptr<Control> control;
    ValueList inputs;
    ValueList outputs;
  };

  void add_control_site(int index, ControlFactory make_control);
  void move_region(int region, void* base);
  void set_poison(int index, bool poisoned) const;
  void launch_step(int index, ThreadGroup& threads, std::span<const int> cores, Run& run);
  void execute(int index, const backend::Launch& launch, Run& run);
  void run_control(int index, const backend::Launch& launch, Run& run);
  /// Points `region` at the variable that the step reads.
  void read_in_place(const ControlSite& site, const ir::Tensor& output, int region);

  const Program& program_;
  Resources& resources_;
  Workspace& workspace_;
  /// Parallel to the program's operands, regions, processors and steps.
  std::vector<backend::Address> addresses_;
  std::vector<Binding> bindings_;
  std::vector<backend::Stream*> streams_;
  std::vector<std::unique_ptr<ControlSite>> sites_;
};

}  // namespace triga::exec
