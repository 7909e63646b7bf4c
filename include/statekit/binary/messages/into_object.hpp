// into_object.hpp: a whole message or Value into an object that exists: all of it, or none.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>

#include "statekit/binary/messages/in_files.hpp"
#include "statekit/value/restore/restorer.hpp"

namespace statekit::detail {

/// None for an object that cannot be saved before it has been loaded.
template <class T>
std::optional<Bytes> former_state(const T& object) {
  try {
    Bytes buffer;
    detail::encode_with_writer(buffer, object, {.limits = {.max_depth = any_depth}});
    return buffer;
  } catch (const Error&) {
    return std::nullopt;
  }
}

template <class Base, class T>
bool undo(Restorer& restorer, const Bytes& former, T& object) {
  try {
    const LoadOptions options{.verify_tensors = false, .limits = {any_depth, max_uint64}};
    const Input input{former};
    Reader reader(input, options);
    restorer.run<Base>(RestorePass::Undo, reader, object);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// `read(pass)` runs a pass over the whole source, and gives its errors their kind.
template <class Source, class Base, class Read>
void restore_whole(Source& source, Base& given, const Read& read) {
  static_assert(!std::is_const_v<Base>, "statekit: a const object cannot be restored");
  const auto restore = [&](auto& object) {
    Restorer restorer;
    const auto start = source.bookmark();
    read([&] { restorer.run<Base>(RestorePass::Check, source, object); });
    const auto former = restorer.may_be_refused() ? former_state(object) : std::nullopt;
    source.context().lift_budget();
    source.rewind(start);
    try {
      read([&] { restorer.run<Base>(RestorePass::Write, source, object); });
    } catch (Error& error) {
      if (former && undo<Base>(restorer, *former, object)) throw;
      ErrorDetails details = error.details();
      details.hint += details.hint.empty() ? "" : "; ";
      details.hint += "the object is left partly restored";
      error.amend(details);
      throw;
    }
  };
  if constexpr (In<Base, Category::Record>) {
    if (detail::with_dynamic_type(given, restore)) return;
    read([&] {
      source.context().misfit(concat(type_name<Base>, " or a listed subtype to restore"),
                              cpp_name(detail::type_id_of(given)),
                              remedy_for_unlisted(type_id<Base>()));
    });
  } else {
    restore(given);
  }
}

template <class T>
void restore_message(const Input& input, T& object, const LoadOptions& options) {
  Reader reader(input, options);
  if (input.tracker != nullptr) input.tracker->finish(input.bytes.size());
  restore_whole(reader, object, [&](Action pass) { reader.read_body([&] { return pass(), 0; }); });
}

/// As from a file, data that does not fit is a fault of the input as well.
template <class T>
void restore_value(const Value& stored, T& object, const LoadOptions& options,
                   std::uint64_t input_size) {
  ReadContext context(Activity::Decoding, options, input_size);
  ValueSource source(context, stored);
  restore_whole(source, object, [](Action pass) {
    try {
      pass();
    } catch (const ConversionError& error) {
      std::throw_with_nested(MisfitError(error.details()));
    }
  });
}

}  // namespace statekit::detail
