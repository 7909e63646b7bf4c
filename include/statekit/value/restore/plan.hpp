// plan.hpp: the changes that restore an object, gathered so that none is made before all are known
// to fit.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "statekit/value/value.hpp"

namespace statekit::detail {

class RestorePlan {
 public:
  using Change = std::function<void()>;

  /// `undo` runs if a later change, or a `validate` hook, throws.
  void add(Change change, Change undo = [] {}) {
    steps_.push_back({std::move(change), std::move(undo)});
  }

  /// Tells whether a `validate` hook will judge what is planned from now on; gives what was so.
  bool set_judged(bool is_judged) { return std::exchange(is_judged_, is_judged); }
  [[nodiscard]] bool is_judged() const { return is_judged_; }

  /// For a change that cannot be undone cheaply. It comes last, unless a hook will judge it.
  void add_final(Change change) {
    is_judged_ ? add(std::move(change)) : final_.push_back(std::move(change));
  }

  /// Plans to copy `stored` to `target`. False if they differ in shape or dtype, or if `target`
  /// cannot be written.
  bool fill(const ReadContext& context, const Tensor& target, const Tensor& stored);

  /// Refuses a plan in which two tensors would overwrite each other, and else carries it out.
  void commit();

 private:
  struct Step {
    Change change;
    Change undo;
  };
  struct Fill {
    Tensor target;
    Tensor stored;
    std::string path;
  };

  void require_no_conflict();

  std::vector<Step> steps_;
  std::vector<Change> final_;
  std::vector<Fill> fills_;
  bool is_judged_ = false;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/restore/plan.ipp"
#endif
