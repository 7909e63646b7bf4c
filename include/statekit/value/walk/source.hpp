// source.hpp: the source that reads a Value.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_SOURCE_HPP
#define STATEKIT_DETAIL_VALUE_WALK_SOURCE_HPP

#include <complex>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/field_matching.hpp"
#include "statekit/reflect/walk/source.hpp"
#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

/// Whether there is a tensor at any depth. Each shared container is looked into once.
bool holds_tensor(const Value& root);

class ValueSource {
  using Access = ValueAccess;

 public:
  class Elements {
   public:
    explicit Elements(ValueSource& source)
        : source_(source), elements_(Access::node<ListNode>(*source.at_).elements) {}
    [[nodiscard]] std::size_t size() const { return elements_.size(); }
    void next() { source_.at_ = &elements_[next_++]; }

   private:
    ValueSource& source_;
    std::span<const Value> elements_;
    std::size_t next_ = 0;
  };

  class Items {
   public:
    explicit Items(ValueSource& source)
        : source_(source), items_(Access::node<DictNode>(*source.at_).table.items()) {}
    [[nodiscard]] std::size_t size() const { return items_.size(); }
    void next_key() { source_.at_ = &items_[next_].first; }
    void next_value() { source_.at_ = &items_[next_++].second; }

   private:
    ValueSource& source_;
    std::span<const Value::Item> items_;
    std::size_t next_ = 0;
  };

  using Fields = NamedFields<ValueSource>;

  /// Both must outlive the source.
  ValueSource(ReadContext& context, const Value& value) : context_(context), at_(&value) {}

  [[nodiscard]] ReadContext& context() const { return context_; }
  [[nodiscard]] const Value& value() const { return *at_; }
  [[nodiscard]] Kind kind() const { return at_->kind(); }
  static bool has_layout(const RecordInfo& /*info*/) { return false; }

  [[nodiscard]] StoredType stored_type() const {
    const Value& value = Access::target(*at_);
    if (value.kind() == Kind::Enum) return {SymbolParts(Access::text(value)).type()};
    const auto& record = Access::node<RecordNode>(value);
    return {Access::text(record.type_name), static_cast<std::uint64_t>(record.version)};
  }

  [[nodiscard]] std::vector<std::string_view> stored_fields() const {
    std::vector<std::string_view> names;
    for (const Value::Item& item : at_->items()) names.push_back(Access::text(item.first));
    return names;
  }

  [[nodiscard]] bool at_marker() const { return Access::is_wrapped(*at_); }
  [[nodiscard]] bool at_note() const { return Access::is_noted(*at_); }
  [[nodiscard]] std::shared_ptr<const void> marker_token() const {
    return at_note() ? std::make_shared<char>() : Access::node<RefNode>(*at_).token;
  }

  void through_marker(Action action);

  void through_markers(Action action) {
    at_marker() ? through_marker([&] { through_markers(action); }) : action();
  }

  void none() {}
  [[nodiscard]] bool boolean() const { return Access::payload<bool>(*at_); }
  [[nodiscard]] Integer integer() const { return Access::integer(*at_); }
  [[nodiscard]] double real() const { return Access::payload<double>(*at_); }
  [[nodiscard]] std::complex<double> complex() const {
    return Access::boxed<std::complex<double>>(*at_);
  }
  [[nodiscard]] std::string_view member() const { return SymbolParts(Access::text(*at_)).next(); }
  [[nodiscard]] Tensor tensor() const { return Access::boxed<Tensor>(*at_); }

  [[nodiscard]] std::string_view text() const {
    const std::string_view content = Access::text(*at_);
    context_.charge(content.size(), 1);
    return content;
  }

  [[nodiscard]] std::shared_ptr<void> foreign(const std::type_info& type) const {
    return Access::boxed<std::shared_ptr<const Opaque>>(Access::target(*at_))->cast(type);
  }

  template <class Out>
  void forward(Out& sink) const {
    emit_value(sink, *at_);
  }

  [[nodiscard]] bool skip() const { return holds_tensor(*at_); }
  /// Passes a value whose content is of no interest.
  void pass() const {}

  [[nodiscard]] const Value* bookmark() const { return at_; }
  void rewind(const Value* bookmark) { at_ = bookmark; }

 private:
  ReadContext& context_;
  const Value* at_;
  IdentityMap<bool> entered_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/source.ipp"
#endif

#endif
