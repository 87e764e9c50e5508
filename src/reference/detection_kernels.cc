#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/kernel.h"
#include "reference/values.h"

namespace triga::reference {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

float intersection_over_union(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f);
  const float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f);
  return height * width / (a.area() + b.area() - height * width);
}

struct Candidate {
  float score;
  int box;
  int label = 0;
};

/// Greedy non-maximum suppression.
struct Suppression {
  /// Scores below this are dropped.
  float least_score;
  /// A box that overlaps a better one by this much or more is dropped.
  float overlap;
  /// If positive, lesser overlaps lower a box's score.
  float sigma = 0;

  bool is_weak(const Candidate& c) const { return !(c.score >= least_score); }
  static bool is_better(const Candidate& a, const Candidate& b) {
    return a.score > b.score || (a.score == b.score && a.box < b.box);
  }

  /// Moves at most `limit` survivors to the front, best first, and returns them. Of equal scores
  /// the earlier box is the better.
  std::span<Candidate> select(std::span<Candidate> all, std::span<const Box> boxes,
                              size_t limit) const {
    const auto is_weak = [this](const Candidate& c) { return this->is_weak(c); };
    auto next = all.begin();
    auto end = std::remove_if(next, all.end(), is_weak);
    for (; next != end && static_cast<size_t>(next - all.begin()) < limit; ++next) {
      std::iter_swap(next, std::min_element(next, end, is_better));
      for (auto other = next + 1; other != end; ++other) {
        const float shared = intersection_over_union(boxes[next->box], boxes[other->box]);
        if (sigma > 0) other->score *= std::exp(-0.5f / sigma * shared * shared);
        if (shared >= overlap) other->score = std::numeric_limits<float>::quiet_NaN();
      }
      end = std::remove_if(next + 1, end, is_weak);
    }
    return all.first(next - all.begin());
  }

  /// The same for a `sigma` of 0. It asks `box_of` only for the boxes that it reaches, which are
  /// few.
  template <typename BoxOf>
  std::span<Candidate> select_lazily(std::span<Candidate> all, std::span<Box> boxes, size_t limit,
                                     const BoxOf& box_of) const {
    const auto is_worse = [](const Candidate& a, const Candidate& b) { return is_better(b, a); };
    const auto end = std::remove_if(all.begin(), all.end(), [this](auto c) { return is_weak(c); });
    // The heap runs backwards, so that it gives up its places from the front.
    const auto top = std::make_reverse_iterator(end);
    std::make_heap(top, all.rend(), is_worse);
    size_t kept = 0;
    for (auto bottom = all.rend(); bottom != top && kept < limit; --bottom) {
      std::pop_heap(top, bottom, is_worse);
      const Candidate next = bottom[-1];
      boxes[next.box] = box_of(next.box);
      const auto hides = [&](const Candidate& better) {
        return intersection_over_union(boxes[better.box], boxes[next.box]) >= overlap;
      };
      if (std::none_of(all.begin(), all.begin() + kept, hides)) all[kept++] = next;
    }
    return all.first(kept);
  }
};

/// Turns "above `value`" into "at least".
float just_above(float value) {
  return std::nextafter(value, std::numeric_limits<float>::infinity());
}

Routine bind_suppression(const Node& node) {
  const int count = node.shape(1)[0];
  const int limit = node.output().shape[0];
  Scratch scratch;
  const Slot<Box> boxes = scratch.take<Box>(count);
  const Slot<Candidate> candidates = scratch.take<Candidate>(count);
  const auto run = [=, is_soft = node.has(5), index_type = node.output().type,
                    count_type = node.output(node.op.outputs.size() - 1).type](const Operands& io) {
    const auto input = [&](size_t index) { return static_cast<const float*>(io.inputs[index]); };
    const Suppression suppression{just_above(*input(4)), *input(3), is_soft ? *input(5) : 0};
    if (suppression.sigma < 0) fail(ErrorCode::kRuntime, "sigma {} is negative", suppression.sigma);
    for (int i = 0; i < count; ++i) {
      // Either pair of opposite corners describes a box.
      const float* c = input(0) + int64_t{4} * i;
      boxes.in(io)[i] = {std::min(c[0], c[2]), std::min(c[1], c[3]), std::max(c[0], c[2]),
                         std::max(c[1], c[3])};
      candidates.in(io)[i] = {input(1)[i], i};
    }
    const std::span<Candidate> kept = suppression.select(candidates.in(io), boxes.in(io), limit);
    for (int i = 0; i < limit; ++i) {
      const Candidate candidate = i < std::ssize(kept) ? kept[i] : Candidate{0, 0};
      store_integer(index_type, candidate.box, io.outputs[0], i);
      if (is_soft) static_cast<float*>(io.outputs[1])[i] = candidate.score;
    }
    store_integer(count_type, std::ssize(kept), io.outputs.back(), 0);
  };
  return {run, scratch.bytes()};
}

/// The head of an SSD: decodes boxes from their anchors, and keeps the best that do not overlap.
class PostProcess {
 public:
  PostProcess(const Node& node, Scratch& scratch)
      : encodings_(node.input(0)),
        scores_(node.input(1)),
        anchors_(node.input(2)),
        box_count_(node.shape(0)[1]),
        encoding_length_(node.shape(0)[2]),
        score_length_(node.shape(1)[2]),
        classes_(static_cast<int>(node.integer("num_classes"))),
        max_detections_(static_cast<int>(node.integer("max_detections"))),
        max_labels_(static_cast<int>(node.integer("max_classes_per_detection"))),
        max_per_class_(static_cast<int>(node.integer("detections_per_class", 100))),
        is_per_class_(node.flag("use_regular_nms")),
        scales_{node.real("y_scale"), node.real("x_scale"), node.real("h_scale"),
                node.real("w_scale")},
        suppression_{node.real("nms_score_threshold"), just_above(node.real("nms_iou_threshold"))},
        boxes_(scratch.take<Box>(box_count_)),
        candidates_(scratch.take<Candidate>(box_count_)),
        best_(scratch.take<Candidate>(max_detections_ + 1)),
        row_(scratch.take(classes_)) {}

  void operator()(const Operands& io) const {
    const int64_t places = int64_t{max_detections_} * max_labels_;
    for (size_t i = 0; i < 3; ++i) std::fill_n(output(io, i), places * (i == 0 ? 4 : 1), 0.0f);
    *output(io, 3) =
        static_cast<float>(is_per_class_ ? suppress_per_class(io) : suppress_together(io));
  }

 private:
  static float* output(const Operands& io, size_t index) {
    return static_cast<float*>(io.outputs[index]);
  }

  /// Encodings and anchors are both y, x, height and width.
  Box decode(const Operands& io, int64_t box) const {
    std::array<double, 4> code{};
    std::array<double, 4> anchor{};
    encodings_.read(io.inputs[0], box * encoding_length_, code);
    anchors_.read(io.inputs[2], box * 4, anchor);
    const auto center = [&](int i) {
      return static_cast<float>(code[i] / scales_[i] * anchor[i + 2] + anchor[i]);
    };
    const auto half = [&](int i) {
      return static_cast<float>(std::exp(code[i] / scales_[i]) * anchor[i] / 2);
    };
    return {center(0) - half(2), center(1) - half(3), center(0) + half(2), center(1) + half(3)};
  }

  /// The position of a class's score, after the background's if there is one.
  int64_t score_index(int64_t box, int label) const {
    return (box + 1) * score_length_ - classes_ + label;
  }

  std::span<double> scores_of(const Operands& io, int box) const {
    scores_.read(io.inputs[1], score_index(box, 0), row_.in(io));
    return row_.in(io);
  }

  std::span<Candidate> select(const Operands& io, int limit) const {
    return suppression_.select_lazily(candidates_.in(io), boxes_.in(io), limit,
                                      [&](int box) { return decode(io, box); });
  }

  void report(const Operands& io, int64_t place, const Candidate& found) const {
    const Box& box = boxes_.in(io)[found.box];
    const std::array corners = {box.top, box.left, box.bottom, box.right};
    std::copy(corners.begin(), corners.end(), output(io, 0) + 4 * place);
    output(io, 1)[place] = static_cast<float>(found.label);
    output(io, 2)[place] = found.score;
  }

  /// Each box competes with its best score, and is reported with its best few classes.
  int64_t suppress_together(const Operands& io) const {
    for (int box = 0; box < box_count_; ++box) {
      const double best = scores_.largest(io.inputs[1], score_index(box, 0), row_.in(io));
      candidates_.in(io)[box] = {static_cast<float>(best), box};
    }
    const auto kept = select(io, max_detections_);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      const std::span<double> scores = scores_of(io, kept[i].box);
      for (int k = 0; k < std::min(max_labels_, classes_); ++k) {
        const auto best = std::max_element(scores.begin(), scores.end());
        report(io, i * max_labels_ + k,
               {static_cast<float>(*best), kept[i].box, static_cast<int>(best - scores.begin())});
        *best = -std::numeric_limits<double>::infinity();
      }
    }
    return std::ssize(kept);
  }

  int64_t suppress_per_class(const Operands& io) const {
    const std::span<Candidate> best = best_.in(io);
    int count = 0;
    for (int label = 0; label < classes_; ++label) {
      for (int box = 0; box < box_count_; ++box) {
        candidates_.in(io)[box] = {
            static_cast<float>(scores_.at(io.inputs[1], score_index(box, label))), box, label};
      }
      for (const Candidate& found : select(io, max_per_class_)) {
        int place = count;
        for (; place > 0 && best[place - 1].score < found.score; --place)
          best[place] = best[place - 1];
        best[place] = found;
        count = std::min(count + 1, max_detections_);
      }
    }
    for (int i = 0; i < count; ++i) report(io, i, best[i]);
    return count;
  }

  Reader encodings_;
  Reader scores_;
  Reader anchors_;
  int box_count_;
  int encoding_length_;
  int score_length_;
  int classes_;
  int max_detections_;
  int max_labels_;
  int max_per_class_;
  bool is_per_class_;
  std::array<float, 4> scales_;
  Suppression suppression_;
  Slot<Box> boxes_;
  Slot<Candidate> candidates_;
  Slot<Candidate> best_;
  Slot<double> row_;
};

Routine bind_post_process(const Node& node) {
  Scratch scratch;
  const PostProcess run(node, scratch);
  return {run, scratch.bytes()};
}

}  // namespace

std::span<const Kernel> detection_kernels() {
  using enum ir::OpKind;
  static constexpr Kernel kKernels[] = {
      {kDetectionPostProcess, kReals, bind_post_process},
      {kNonMaxSuppressionV4, kFloat32s, bind_suppression},
      {kNonMaxSuppressionV5, kFloat32s, bind_suppression},
  };
  return kKernels;
}

}  // namespace triga::reference
