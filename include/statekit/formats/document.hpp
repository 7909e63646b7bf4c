// document.hpp: what a checkpoint of any format holds, and the steps that all formats share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/core/file.hpp"
#include "statekit/formats/regroup.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/value/value.hpp"

namespace statekit::formats {

struct Document {
  Value content{};
  /// A dict of what the file says about itself, which is no part of the content.
  Value metadata = Value::dict();
  /// Set by `load_document`: "statekit", "safetensors", "sharded", "torch", "pickle", "npy", "npz",
  /// "pdparams", "paddle-meta" or "mindspore".
  std::string_view format{};
};

/// `SaveOptions`, and what only safetensors files can be asked for.
struct WriteOptions {
  bool durable = true;
  Limits limits{};
  std::map<std::string, std::string> metadata{};
  /// The most bytes of tensors in each shard of an index, unless one tensor is larger. Unset: 5 GB.
  std::optional<std::uint64_t> max_shard_size{};
  /// A name that `Document::format` can have. Empty: as the suffix says, or else "statekit".
  std::string format{};
  Progress progress{};
};

namespace detail {

// This namespace hides the outer one of its name, so it offers that one's names too.
using namespace statekit::detail;  // NOLINT(*-using-namespace)

using ReadFormat = Document (*)(const FileContent&, const LoadOptions&);
using WriteFormat = void (*)(Output&, const Value&);

inline SaveOptions plain_options(const WriteOptions& options) {
  return {options.durable, options.limits, options.progress};
}

/// `content` as a `T`, which guides the nesting of dotted keys. An element of `T` can be far
/// larger than its data, so the result has a budget that goes with the file's size.
template <class T>
T content_as(const Value& content, const LoadOptions& options, std::uint64_t file_size) {
  if constexpr (std::is_same_v<T, Value>) {
    return content;
  } else {
    try {
      const Value nested = Regrouping(options.limits).regroup(content, outline_of<T>());
      Fitting fitting(Activity::Decoding, options, file_size);
      ValueSource source(fitting, nested);
      return make_whole<T>(source);
    } catch (const ConversionError& error) {
      throw MisfitError(error.details());
    }
  }
}

/// The whole of a public `load_X<T>`. `mapped` is the format's default for `options.mmap`.
template <class T>
T load_with(ReadFormat read, const std::filesystem::path& path, const LoadOptions& options,
            bool mapped = false) {
  return naming_file(path.string(), [&] {
    const FileContent file = read_file(path, options.mmap.value_or(mapped));
    return content_as<T>(read(file, options).content, options, file.bytes.size());
  });
}

/// The Value that a writer is given. What cannot become one is an `EncodeError`.
template <class T>
Value value_to_save(const T& state, const SaveOptions& options) {
  Trail trail(Activity::Encoding, options.limits.max_depth);
  ValueBuilder builder(trail);
  emit(builder, as_state(state));
  return builder.take();
}

/// The whole of a public `save_X`. `write` gets a Value within `options.limits.max_depth`.
template <class Write, class T>
void save_with(Write write, const std::filesystem::path& path, const T& state,
               const SaveOptions& options) {
  naming_file(path.string(), [&] {
    const Value value = value_to_save(state, options);
    AtomicFile file(path);
    write(file, value);
    file.commit(options.durable);
  });
}

}  // namespace detail
}  // namespace statekit::formats
