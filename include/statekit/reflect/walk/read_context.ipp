// read_context.ipp: the compiled part of read_context.hpp.
#pragma once

#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC const std::shared_ptr<SharedObjects>&
ReadContext::shared_objects() {
  if (!shared_objects_) shared_objects_ = std::make_shared<SharedObjects>();
  return shared_objects_;
}

[[gnu::noinline]] STATEKIT_FUNC void ReadContext::misfit(std::string_view expected,
                                                         std::string_view found,
                                                         std::string_view hint) const {
  throw ConversionError(ErrorDetails{.reason = concat("expected ", expected, ", found ", found),
                                     .path = path(),
                                     .hint = std::string(hint)});
}

[[gnu::noinline]] STATEKIT_FUNC void ReadContext::run_hook(Action hook) const {
  try {
    hook();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Error& error) {
    finish();
    ErrorDetails details = error.details();
    if (!path().empty()) details.reason_names_path = false;
    const bool dotted = !details.path.empty() && details.path[0] != '[';
    details.path = path(dotted ? concat(".", details.path) : details.path);
    std::throw_with_nested(ConversionError(std::move(details)));
  } catch (const std::exception& error) {
    finish();
    std::throw_with_nested(ConversionError(ErrorDetails{.reason = error.what(), .path = path()}));
  }
}

[[gnu::noinline]] STATEKIT_FUNC void ReadContext::fail_over_budget(std::uint64_t count,
                                                                   std::uint64_t unit) {
  fail_over_limit(budget_.refusal(count, unit));
}

[[gnu::noinline]] STATEKIT_FUNC void ReadContext::note(std::string_view field, bool missing,
                                                       const Remedies& remedies) {
  if (mismatch_count_++ < most_listed)
    mismatches_.push_back({path(name_in_path(field)), missing, remedies.lost_tensors});
}

[[gnu::noinline]] STATEKIT_FUNC void ReadContext::fail_on_mismatches() const {
  ErrorDetails details;
  for (const bool missing : {true, false}) {
    std::string list;
    for (const Mismatch& mismatch : mismatches_) {
      if (mismatch.missing == missing) list.append(list.empty() ? "" : ", ").append(mismatch.path);
    }
    if (list.empty()) continue;
    details.reason += concat(details.reason.empty() ? "" : "; ",
                             missing ? "missing fields: " : "unknown fields: ", list);
  }
  if (mismatch_count_ > most_listed) {
    details.reason += concat("; and ", mismatch_count_ - most_listed, " more");
  }
  details.path = mismatches_.front().path;
  details.reason_names_path = true;
  if (!minds_unknown_fields()) details.hint = mismatches_.front().remedy;
  throw ConversionError(std::move(details));
}

}  // namespace statekit::detail
