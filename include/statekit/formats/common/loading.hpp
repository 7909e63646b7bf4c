// loading.hpp: the steps of a load and of a save that all formats share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/core/os/file.hpp"
#include "statekit/formats/document.hpp"
#include "statekit/value/tree/key_schema.hpp"

namespace statekit::formats::detail {

// This namespace hides the outer one of its name, so it offers that one's names too.
using namespace statekit::detail;  // NOLINT(*-using-namespace)

using ReadFormat = Document (*)(const FileContent&, const LoadOptions&);
using ReadShard = Document (*)(const std::filesystem::path&, const LoadOptions&);
using WriteFormat = void (*)(Output&, const Value&);
/// Tells a save's `Losses` what the format's writer will change. It may refuse as the writer would.
using AuditFormat = void (*)(const Value&, Losses&);

/// The `AuditFormat` of safetensors, its shards, `.npz` and `.npy`.
void audit_flat(const Value& state, Losses& losses);

inline SaveOptions save_options(const WriteOptions& options) {
  return {options.durable, options.limits, options.progress, options.strict, options.on_loss};
}

/// Adds the metadata without which transformers refuses torch's weights, unless its key is taken: a
/// value that is no tensor is kept in the metadata too.
inline void mark_as_torch(const Value& state, std::map<std::string, std::string>& metadata) {
  const Value* namesake = includes(keyed_kinds, state.kind()) ? state.find("format") : nullptr;
  if (namesake == nullptr) metadata.emplace("format", "pt");
}

/// The dict `items`, with those of `more` added or put in their place.
inline Value merged(Value items, const Value& more) {
  for (const auto& [key, value] : more.items()) items.set(key, value);
  return items;
}

/// Whether a dot in a format's keys stands for a level of nesting.
enum class Keys : std::uint8_t { Dotted, Whole };

/// `content` with its dotted keys nested as `T` is.
template <class T>
Value nested_as(const Value& content, const LoadOptions& options, Keys keys) {
  try {
    return keys == Keys::Whole ? content
                               : unflatten_by_schema(content, key_schema_of<T>(), options.limits);
  } catch (const ConversionError& error) {
    throw MisfitError(error.details());
  }
}

/// `content` as a `T`, which guides the nesting of dotted keys. An element of `T` can be far
/// larger than its data, so the result has a budget that goes with the file's size.
template <class T>
T content_as(const Value& content, const LoadOptions& options, std::uint64_t file_size,
             Keys keys = Keys::Dotted) {
  if constexpr (std::is_same_v<T, Value>) {
    return content;
  } else {
    const Value nested = nested_as<T>(content, options, keys);
    try {
      ReadContext context(Activity::Decoding, options, file_size);
      ValueSource source(context, nested);
      return make_whole<T>(source);
    } catch (const ConversionError& error) {
      throw MisfitError(error.details());
    }
  }
}

/// The whole of a public `load_X<T>`. `mapped` is the format's default for `options.mmap`.
template <class T, class Read>
T load_with(const Read& read, const std::filesystem::path& path, const LoadOptions& options,
            bool mapped = false, Keys keys = Keys::Dotted) {
  return naming_file(path.string(), [&] {
    ProgressTracker tracker(options.progress);
    const FileContent file =
        InputFile(path, tracker).whole(options.mmap.value_or(mapped), options.limits);
    const std::size_t size = file.bytes.size();
    const auto make = [&] {
      const Value content = with_wanted_dtype(read(file, options).content, options, size);
      return content_as<T>(content, options, size, keys);
    };
    return make_then(make, [&] { tracker.finish(size); });
  });
}

/// Adds a format's losses to those of the walk that made `state`, and reports them all.
inline void report_losses(const Value& state, AuditFormat audit, Losses& losses) {
  if (audit != nullptr && losses.are_wanted()) audit(state, losses);
  losses.report();
}

/// The Value that a writer is given, once its losses have been reported. What cannot become one is
/// an `EncodeError`.
template <class T>
Value value_to_save(const T& state, const SaveOptions& options, AuditFormat audit = nullptr) {
  Losses losses(options.strict, options.on_loss);
  WalkContext context(Activity::Encoding, options.limits.max_depth, &losses);
  ValueBuilder builder(context);
  emit(builder, as_state(state));
  Value value = builder.take();
  report_losses(value, audit, losses);
  return value;
}

/// The bytes of the tensors in `value`, but for those inside the refs that are in `met`.
inline std::uint64_t tensor_bytes(const Value& value, std::set<const Value*>& met) {
  if (value.is_ref() && !met.insert(&ValueAccess::target(value)).second) return 0;
  const Kind kind = value.kind();
  if (kind == Kind::Tensor) return value.as<Tensor>().nbytes();
  std::uint64_t size = 0;
  const auto add = [&](const Value& part) { size = saturating_add(size, tensor_bytes(part, met)); };
  if (kind == Kind::Dict || kind == Kind::Record) {
    for (const auto& [key, part] : value.items()) add(part);
  } else if (kind == Kind::List || kind == Kind::Tuple) {
    for (std::size_t at = 0; at < value.size(); ++at) add(value.at(at));
  }
  return size;
}

/// A writer that can tell the size beforehand corrects the estimate that progress starts from.
template <class Write>
void write_and_commit(Write write, Output& output, const Value& state, bool durable) {
  if (std::set<const Value*> met; output.tracker().is_watched()) {
    output.tracker().expect(tensor_bytes(state, met));
  }
  write(output, state);
  output.commit(durable);
}

/// The whole of a public `save_X`. `write` gets a Value within `options.limits.max_depth`.
template <class Write, class T>
void save_with(Write write, const std::filesystem::path& path, const T& state,
               const SaveOptions& options, AuditFormat audit = nullptr) {
  naming_file(path.string(), [&] {
    const Value value = value_to_save(state, options, audit);
    AtomicFile file(path, options.progress, options.durable);
    write_and_commit(write, file, value, options.durable);
  });
}

inline WriteOptions write_options(const SaveOptions& options) {
  return {.durable = options.durable,
          .limits = options.limits,
          .progress = options.progress,
          .strict = options.strict,
          .on_loss = options.on_loss};
}

}  // namespace statekit::formats::detail
