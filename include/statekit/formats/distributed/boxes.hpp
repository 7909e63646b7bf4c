// boxes.hpp: the parts in which the ranks have saved a tensor, and the check that they make it up.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/pickle/record_shapes.hpp"

namespace statekit::formats::detail::distributed {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Where one `torch.save` archive lies.
struct Extent {
  std::string file;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

struct Box {
  Shape offsets;
  Shape sizes;
  /// In a folder of torch's own writer. Several only if ranks that saved on their own each wrote
  /// the box.
  std::vector<Extent> copies{};
  /// In a folder of statekit's writer: whose file has it.
  std::size_t rank = 0;

  [[nodiscard]] std::int64_t end(std::size_t axis) const { return offsets[axis] + sizes[axis]; }

  [[nodiscard]] bool overlaps(const Box& other) const {
    for (std::size_t axis = 0; axis < sizes.rank(); ++axis) {
      if (end(axis) <= other.offsets[axis] || other.end(axis) <= offsets[axis]) return false;
    }
    return true;
  }

  [[nodiscard, gnu::cold]] std::string describe() const {
    return concat("of shape ", to_text(sizes), " at ", to_text(offsets));
  }
};

inline void require_within(const Box& box, const Shape& shape) {
  bool fits = box.offsets.rank() == shape.rank() && box.sizes.rank() == shape.rank();
  for (std::size_t axis = 0; fits && axis < shape.rank(); ++axis) {
    fits = box.sizes[axis] <= shape[axis] - box.offsets[axis];
  }
  if (fits) return;
  refuse(
      concat("expected boxes within the shape ", to_text(shape), ", found one ", box.describe()));
}

/// The axis along which the boxes start in the most places.
inline std::size_t most_divided_axis(const std::vector<Box>& boxes) {
  std::pair<std::ptrdiff_t, std::size_t> best;
  std::vector<std::int64_t> starts(boxes.size());
  for (std::size_t axis = 0; axis < boxes[0].sizes.rank(); ++axis) {
    std::transform(boxes.begin(), boxes.end(), starts.begin(),
                   [&](const Box& box) { return box.offsets[axis]; });
    std::sort(starts.begin(), starts.end());
    best = std::max(best, {std::unique(starts.begin(), starts.end()) - starts.begin(), axis});
  }
  return best.second;
}

/// Sweeps along one axis, so that only the boxes of one slab meet.
inline void require_apart(std::vector<Box>& boxes, Budget& budget) {
  if (boxes.size() < 2) return;
  if (boxes[0].sizes.empty()) refuse("expected one box of no axes, found several");
  const std::size_t axis = most_divided_axis(boxes);
  std::sort(boxes.begin(), boxes.end(), [&](const Box& left, const Box& right) {
    return left.offsets[axis] < right.offsets[axis];
  });
  for (auto box = boxes.begin(); box != boxes.end(); ++box) {
    for (auto next = box + 1; next != boxes.end() && next->offsets[axis] < box->end(axis); ++next) {
      budget.charge(box->sizes.rank(), cost::walked_data_byte);
      if (!box->overlaps(*next)) continue;
      refuse(concat("expected boxes that lie apart, found that one ", box->describe(),
                    " overlaps one ", next->describe()));
    }
  }
}

/// Each element must lie in exactly one of the boxes, which are within the shape and not empty.
inline void require_tiling(std::vector<Box>& boxes, const Shape& shape, Budget& budget) {
  require_apart(boxes, budget);
  std::uint64_t covered = 0;
  for (const Box& box : boxes) covered += element_count(box.sizes);
  if (covered == element_count(shape)) return;
  refuse(concat("expected boxes that cover the ", element_count(shape), " elements of the shape ",
                to_text(shape), ", found that ", element_count(shape) - covered, " are missing"),
         "did every rank save its part?");
}

/// Copies `part`, which has the box's shape, to its place in `whole`.
inline void place(const Tensor& part, const Box& box, const Tensor& whole) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < box.sizes.rank(); ++axis) {
    offset += box.offsets[axis] * whole.strides()[axis];
  }
  whole.view(box.sizes, whole.strides(), offset).copy_from(part);
}

}  // namespace statekit::formats::detail::distributed
