#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/carried.h"
#include "exec/value.h"
#include "permute/permute.h"
#include "triga/limits.h"
#include "triga/tensor.h"

namespace triga::api {

/// An input or output of a session: how the application holds it, and how the model does.
class Port {
 public:
  /// In the application's terms.
  const TensorInfo& info() const { return info_; }
  /// What a call of the model takes.
  exec::Value& value() { return value_; }
  /// "input 0 ('image')"
  const std::string& label() const { return label_; }

  /// Has `carried`, which must outlive the port, stand for the port's own memory.
  void carry(Carried& carried) { carried_ = &carried; }

 protected:
  Port(std::string label, const TensorInfo& declared, const ir::Tensor& tensor,
       exec::MemoryBudget& budget);

  /// Takes the model's shape and the application's format, and plans the copy between the two.
  void configure(const ir::Shape& shape, TensorFormat format, bool toward_model);
  /// Null ends a binding.
  void bind_memory(const void* data, size_t capacity);
  // Left until a run, since the shape and format may change after the binding.
  void check_bound_alignment() const;
  void check_bound_size() const;

  std::string label_;
  TensorInfo declared_;
  TensorInfo info_;
  size_t bytes_ = 0;
  /// As the model holds it, with its current shape.
  ir::Tensor tensor_;
  TensorFormat format_;
  /// Unset where the model can use the application's bytes as they are.
  std::optional<permute::Copy> conversion_;
  std::span<std::byte> bound_;
  /// Holds the application's form unless that is bound.
  exec::Storage storage_;
  Carried* carried_ = nullptr;
  exec::Value value_;
};

class InputPort : public Port {
 public:
  InputPort(size_t index, const TensorInfo& declared, const ir::Tensor& tensor,
            exec::MemoryBudget& budget);

  /// In the model's terms.
  const ir::Shape& shape() const { return tensor_.shape; }
  bool is_resized() const;

  /// Says whether the shape changed.
  bool resize(std::span<const int64_t> dims, const Limits& limits);
  /// Takes the shape of what was last carried into it, and says whether that is another.
  bool follow_carried(const Limits& limits);
  void set_format(TensorFormat format);
  MutableTensorView own_buffer();
  void bind(const void* data, size_t capacity) { bind_memory(data, capacity); }

  /// Fills `value()` for a run.
  void load(ThreadGroup& threads);
  /// What the model would get of a tensor in the application's form. Throws unless it has that.
  Bytes converted(const TensorView& given) const;

 private:
  void reconfigure(const ir::Shape& shape, TensorFormat format);
  bool take_shape(std::span<const int64_t> dims, const Limits& limits);
  std::byte* own_bytes();

  bool has_content_ = false;
};

class OutputPort : public Port {
 public:
  OutputPort(size_t index, const TensorInfo& declared, const ir::Tensor& tensor,
             exec::MemoryBudget& budget);

  bool shape_known() const { return shape_known_; }
  /// Takes what planning found out about the tensor.
  void expect(const ir::Tensor& planned);
  void set_format(TensorFormat format);
  void bind(void* data, size_t capacity);
  TensorView result() const;
  /// Gives back the port's own memory, and the result with it.
  void release_memory();

  /// Before a run: points `value()` at the application's memory, if the model can write there.
  void open();
  /// After a run: takes the shape of `value()`, which is known from then on even if `store` throws.
  void note_shape();
  void store(ThreadGroup& threads);
  /// After all outputs are stored: leaves the result for the next run, unless it is already there.
  void hand_on();

 private:
  void reconfigure(const ir::Shape& shape, TensorFormat format);

  bool shape_known_ = false;
  /// Where this run's result goes; empty for the port's own memory.
  std::span<std::byte> target_;
  const std::byte* result_ = nullptr;
};

}  // namespace triga::api
