// read_context.hpp: the state of one reading of data into a type, whatever the data comes from.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/borrowed_call.hpp"
#include "statekit/core/base/budget.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/reflect/walk/identity.hpp"
#include "statekit/reflect/walk/load_lock.hpp"

namespace statekit {
class Value;
}

namespace statekit::detail {

using Action = BorrowedCall<>;

class AnySink;
struct FreeCopies;

/// An object that was read from a value with an identity. A Variable that still holds that value
/// writes the object in its place.
struct MadeObject {
  std::weak_ptr<void> object{};
  /// Null if the object may hold a Variable, which would keep this alive in turn.
  std::shared_ptr<void> kept{};
  void (*emit)(AnySink&, const std::shared_ptr<void>& object) = nullptr;
  /// Its state when a Variable's `get` made it.
  std::shared_ptr<const Value> first_state{};
};

/// The object made for each identity and type. Readings that share one hold its lock.
struct SharedObjects {
  IdentityMap<MadeObject> made;
  std::vector<std::size_t> history;  ///< The numbers in `made`, as their objects were finished.
  /// Whether another language has made objects too. Their type in `made` is `LiveState`.
  std::atomic<bool> has_live_objects{false};
  LoadLock lock;
};

/// What can be done about data that does not match a record, in the language that defines that.
struct Remedies {
  std::string_view other_name;
  std::string_view newer_version;
  std::string_view lost_tensors;
};

inline constexpr Remedies cpp_remedies{
    "if the type was renamed, list its former name in describe<T>::was",
    "was it saved by a newer program?",
    "they hold tensors, so describe a rename with was(), or allow the loss with "
    "may_be_missing(), dropped, allow_missing_tensors or allow_unknown_tensors"};

class ReadContext : public WalkContext {
 public:
  /// `options` must outlive this.
  ReadContext(Activity activity, const LoadOptions& options, std::uint64_t input_size)
      : WalkContext(activity, options.limits.max_depth),
        options_(options),
        budget_(options.limits, input_size),
        charges_(activity == Activity::Decoding) {}

  [[nodiscard]] const LoadOptions& options() const { return options_; }

  /// Accounts for `count` things of `unit` bytes, before they are allocated.
  STATEKIT_INLINE void charge(std::uint64_t count, std::uint64_t unit) {
    if (charges_ && !budget_.try_charge(count, unit)) [[unlikely]] {
      fail_over_budget(count, unit);
    }
  }

  /// Null until an adapter copies a tensor.
  std::shared_ptr<FreeCopies>& free_copies() { return free_copies_; }

  /// What may still be charged.
  [[nodiscard]] std::uint64_t allowance() const { return budget_.left(); }

  /// For a second reading of data that the first has found within the limits.
  void lift_budget() { budget_.extend(max_uint64); }

  /// Lets the default budget be that of an input which is so much longer.
  void count_as_input(std::uint64_t bytes) {
    if (!options_.limits.max_bytes)
      budget_.extend(saturating_multiply(bytes, Budget::default_factor));
  }

  /// Data that is in memory already costs nothing until a part of it is read a second time.
  bool set_charging(bool charges) { return std::exchange(charges_, charges); }

  /// Makes unknown fields errors, as suits data that someone typed.
  void refuse_unknown_fields() { refuses_unknown_ = true; }

  /// Whether a str may stand for a dtype or an integer key, and whether one was kept from that.
  struct Respelling {
    bool allowed = true;
    bool wanted = false;
  };

  Respelling& respelling() { return respelling_; }

  const std::shared_ptr<SharedObjects>& shared_objects();
  /// For `options().dtype`, which must be set.
  LoadCaster& caster() {
    if (!caster_) caster_ = options_.dtype.make_caster();
    return *caster_;
  }

  void share_objects(std::shared_ptr<SharedObjects> objects) {
    shared_objects_ = std::move(objects);
  }

  [[noreturn, gnu::cold]] void misfit(std::string_view expected, std::string_view found,
                                      std::string_view hint = {}) const;

  /// Runs a user's hook. Whatever it throws becomes a `ConversionError` that says where, with the
  /// original nested in it.
  void run_hook(Action hook) const;

  void note_missing(std::string_view field, bool holds_tensors, const Remedies& remedies) {
    const bool loses_weights = holds_tensors && !options_.allow_missing_tensors;
    if (options_.strict || loses_weights) note(field, true, remedies);
  }

  void note_required(std::string_view field) { note(field, true, {}); }

  void note_unknown(std::string_view field, bool holds_tensors, const Remedies& remedies) {
    const bool loses_weights = holds_tensors && !options_.allow_unknown_tensors;
    if (minds_unknown_fields() || loses_weights) note(field, false, remedies);
  }

  [[nodiscard]] bool minds_unknown_fields() const { return options_.strict || refuses_unknown_; }

  /// Fields that do not match are gathered, so that one error can list them all.
  [[nodiscard]] std::size_t mismatch_count() const { return mismatch_count_; }

  void forget_mismatches(std::size_t kept) {
    mismatch_count_ = kept;
    if (kept < mismatches_.size()) mismatches_.resize(kept);
  }

  /// Ends the reading: throws if fields did not match.
  void finish() const {
    if (mismatch_count_ != 0) fail_on_mismatches();
  }

 private:
  static constexpr std::size_t most_listed = 2000;

  struct Mismatch {
    std::string path;
    bool missing = false;
    std::string_view remedy;
  };

  [[noreturn, gnu::cold]] void fail_over_budget(std::uint64_t count, std::uint64_t unit);

  [[gnu::cold]] void note(std::string_view field, bool missing, const Remedies& remedies);

  [[noreturn, gnu::cold]] void fail_on_mismatches() const;

  const LoadOptions& options_;
  Budget budget_;
  std::shared_ptr<FreeCopies> free_copies_;
  bool charges_;
  bool refuses_unknown_ = false;
  Respelling respelling_;
  std::size_t mismatch_count_ = 0;
  std::vector<Mismatch> mismatches_;
  std::shared_ptr<SharedObjects> shared_objects_;
  std::shared_ptr<LoadCaster> caster_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/reflect/walk/read_context.ipp"
#endif
