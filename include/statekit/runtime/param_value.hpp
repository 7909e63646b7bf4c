// param_value.hpp: a model's parameter: its name, its flags, its tensor and its clones.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "statekit/runtime/tables/ids.hpp"
#include "statekit/tensor/reflection.hpp"

namespace statekit {

/// A model's parameter: its name, its flags, an optional tensor and its lineage. A copy has the
/// same lineage and aliases the tensor; `clone()` makes a new parameter.
class ParamValue {
 public:
  /// A parameter that is trained, and is no clone. Its name is by default "Parameter".
  ParamValue() = default;
  explicit ParamValue(std::string name, std::optional<Tensor> value = {})
      : name_(std::move(name)), value_(std::move(value)) {}

  /// The parameter's name.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Replaces the name.
  void set_name(std::string name) { name_ = std::move(name); }

  /// Whether it is trained.
  [[nodiscard]] bool requires_grad() const { return requires_grad_; }
  /// Sets whether it is trained.
  void set_requires_grad(bool requires_grad) { requires_grad_ = requires_grad; }

  /// Whether each worker holds its own part of it.
  [[nodiscard]] bool layerwise_parallel() const { return layerwise_parallel_; }
  /// Sets whether each worker holds its own part.
  void set_layerwise_parallel(bool parallel) { layerwise_parallel_ = parallel; }

  /// Its tensor, if it has one.
  [[nodiscard]] const std::optional<Tensor>& value() const { return value_; }
  [[nodiscard]] std::optional<Tensor>& value() { return value_; }
  /// Replaces or removes the tensor.
  void set_value(std::optional<Tensor> value) { value_ = std::move(value); }

  /// A copy with a tensor of its own. One new index becomes its `cloned_index()` and joins this
  /// parameter's `be_cloned_index()`, so this is a write.
  std::shared_ptr<ParamValue> clone() {
    auto copy = std::make_shared<ParamValue>(*this);
    if (value_) copy->value_ = value_->clone();
    copy->cloned_index_ = static_cast<std::int64_t>(detail::next_id());
    copy->be_cloned_index_.clear();
    be_cloned_index_.push_back(copy->cloned_index_);
    return copy;
  }

  /// Whether this is a clone.
  [[nodiscard]] bool cloned() const { return cloned_index_ != 0; }
  /// This clone's index, or 0 if it is no clone.
  [[nodiscard]] std::int64_t cloned_index() const { return cloned_index_; }
  /// Whether this has been cloned.
  [[nodiscard]] bool be_cloned() const { return !be_cloned_index_.empty(); }
  /// The indices of its clones, oldest first.
  [[nodiscard]] const std::vector<std::int64_t>& be_cloned_index() const {
    return be_cloned_index_;
  }

  /// Compares everything, the lineage too.
  friend bool operator==(const ParamValue& left, const ParamValue& right) = default;

 private:
  friend describe<ParamValue>;

  std::string name_ = "Parameter";
  bool requires_grad_ = true;
  bool layerwise_parallel_ = false;
  std::optional<Tensor> value_;
  std::int64_t cloned_index_ = 0;
  std::vector<std::int64_t> be_cloned_index_;
};

template <>
struct describe<ParamValue> {
  static constexpr auto fields =
      std::tuple{field("name", &ParamValue::name_),
                 field("requires_grad", &ParamValue::requires_grad_),
                 field("layerwise_parallel", &ParamValue::layerwise_parallel_),
                 field("value", &ParamValue::value_),
                 field("cloned_index", &ParamValue::cloned_index_),
                 field("be_cloned_index", &ParamValue::be_cloned_index_)};
};

template <>
inline constexpr bool detail::is_streamed<ParamValue> = true;

}  // namespace statekit
