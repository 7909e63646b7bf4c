// options.hpp: how state is read and written.
#pragma once

#include <optional>

#include "statekit/core/limits.hpp"
#include "statekit/core/loss.hpp"
#include "statekit/core/progress.hpp"
#include "statekit/reflect/types/wanted_dtype.hpp"

namespace statekit {

/// How state is loaded, decoded or converted.
struct LoadOptions {
  /// Makes every missing or unknown field an error.
  bool strict = false;
  /// Checks the tensors' checksums, which reads all their bytes. The structure's is always checked.
  bool verify_tensors = true;
  /// Maps the file instead of reading it. Unset: as suits the format; a `.sk` file is mapped.
  std::optional<bool> mmap{};
  /// How deep and how large the result may grow.
  Limits limits{};
  /// Lets a field that holds tensors keep its default when the data lacks it.
  bool allow_missing_tensors = false;
  /// Lets stored tensors be ignored when the type has no field for them.
  bool allow_unknown_tensors = false;
  /// Follows `load` as it reads or verifies the bytes, and may throw to cancel it.
  Progress progress{};
  /// A `DType` of floats, to which tensors of floats and quantized ones are converted.
  detail::WantedDType dtype{};
};

/// How state is saved or encoded.
struct SaveOptions {
  /// Syncs the file and its folder, so that it survives a power cut.
  bool durable = true;
  /// State that nests deeper than `limits.max_depth` is refused now, not when it is loaded.
  Limits limits{};
  /// Follows `save` as it writes, and may throw to cancel it, which leaves the old file whole.
  Progress progress{};
  /// Makes it an `EncodeError`, before anything is written, if a part would not load as it is.
  bool strict = false;
  /// Is called once with all such parts, a `std::vector<SaveLoss>`, before anything is written.
  detail::LossHandler on_loss{};
};

}  // namespace statekit
