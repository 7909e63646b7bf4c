// equality.ipp: the compiled part of equality.hpp.
#pragma once

#include "statekit/value/walk/equality.hpp"

namespace statekit::detail {

STATEKIT_FUNC bool ValueComparison::equal(const Value& left, const Value& right) {
  if (!may_be_equal(left, right)) return false;
  while (!pending_.empty()) {
    const auto [ours, theirs] = pending_.back();
    pending_.pop_back();
    if (!same_children(*ours, *theirs)) return false;
  }
  return true;
}

STATEKIT_FUNC bool ValueComparison::may_be_equal(const Value& left, const Value& right) {
  if (Access::same_bits(left, right)) return true;
  if (left.kind() != right.kind()) return false;
  const Value& ours = Access::target(left);
  const Value& theirs = Access::target(right);
  if (!Access::on_heap(ours) || !Access::on_heap(theirs)) return Access::same_bits(ours, theirs);
  switch (ours.kind()) {
    case Kind::Int:
    case Kind::Str:
    case Kind::Bytes:
    case Kind::Enum:
      return Access::text(ours) == Access::text(theirs);
    case Kind::Complex:
      return same_state(visited_, Access::boxed<std::complex<double>>(ours),
                        Access::boxed<std::complex<double>>(theirs));
    case Kind::Tensor:
      return Access::boxed<Tensor>(ours) == Access::boxed<Tensor>(theirs);
    case Kind::Function:
    case Kind::Deferred:
    case Kind::Opaque:
      return foreign_address(ours) == foreign_address(theirs);
    default:
      break;
  }
  const auto may_recur = [](const Value& value) {
    return Access::is_wrapped(value) ||
           Access::node(value).references.load(std::memory_order_relaxed) > 1;
  };
  if (!(may_recur(left) || may_recur(right)) ||
      visited_.is_first_visit(&Access::node(ours), &Access::node(theirs), nullptr)) {
    pending_.emplace_back(&ours, &theirs);
  }
  return true;
}

STATEKIT_FUNC bool ValueComparison::same_children(const Value& left, const Value& right) {
  if (left.kind() == Kind::Record) {
    const auto& ours = Access::node<RecordNode>(left);
    const auto& theirs = Access::node<RecordNode>(right);
    if (ours.version != theirs.version || !may_be_equal(ours.type_name, theirs.type_name)) {
      return false;
    }
  } else if (left.kind() != Kind::Dict) {
    const auto& ours = Access::node<ListNode>(left).elements;
    const auto& theirs = Access::node<ListNode>(right).elements;
    if (ours.size() != theirs.size()) return false;
    for (std::size_t at = 0; at < ours.size(); ++at) {
      if (!may_be_equal(ours[at], theirs[at])) return false;
    }
    return true;
  }
  const Table& ours = Access::node<DictNode>(left).table;
  const Table& theirs = Access::node<DictNode>(right).table;
  if (ours.items().size() != theirs.items().size()) return false;
  for (const auto& [key, value] : ours.items()) {  // NOLINT(*-use-anyofallof)
    const std::size_t at = theirs.find(KeyView(key));
    if (at == Table::absent || !may_be_equal(value, theirs.items()[at].second)) return false;
  }
  return true;
}

}  // namespace statekit::detail
