// document.hpp: what a checkpoint of any format holds, and how one is written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "statekit/formats/common/metadata.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/value.hpp"

namespace statekit::formats {

/// What a file holds, what it says about itself, and the name of its format.
struct Document {
  /// The state, as `load` gives it.
  Value content{};
  /// A dict of what the file says about itself, which is no part of the content.
  Value metadata = Value::dict();
  /// Set by `load_document`: "statekit", "safetensors", "sharded", "torch", "pickle", "npy", "npz",
  /// "pdparams", "paddle-meta", "mindspore", "gguf", "onnx", "pt2", "zip", "distributed",
  /// "distributed-ranks", "distributed-statekit" or "json". A compressed file has the format of
  /// what it holds.
  std::string_view format{};
};

/// `SaveOptions`, the format, and what only safetensors files can be asked for.
struct WriteOptions {
  /// As in `SaveOptions`: the file survives a power cut.
  bool durable = true;
  /// As in `SaveOptions`: state that nests too deeply is refused.
  Limits limits{};
  /// What the file is to say about itself. A `std::map<std::string, std::string>`, which also takes
  /// `Document::metadata`.
  detail::Metadata metadata{};
  /// The most bytes of tensors in each shard of an index, unless one tensor is larger. Unset: 5 GB.
  std::optional<std::uint64_t> max_shard_size{};
  /// A name that `Document::format` can have. Empty: as the suffix says, or else "statekit".
  std::string format{};
  /// As in `SaveOptions`: follows the save, and may throw to cancel it.
  Progress progress{};
  /// As in `SaveOptions`: a part that would not load as it is becomes an `EncodeError`.
  bool strict = false;
  /// As in `SaveOptions`: is called once with all such parts.
  statekit::detail::LossHandler on_loss{};
};

}  // namespace statekit::formats
