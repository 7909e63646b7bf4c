// writer.hpp: a Value as pickle instructions. Where a tensor's data goes is left to a subclass.
#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/dialects/keys.hpp"
#include "statekit/formats/numpy/spelling.hpp"
#include "statekit/formats/paddle/pickled.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/tree/names.hpp"

namespace statekit::formats::detail::dialects {

using namespace pickle;  // NOLINT(*-using-namespace)

/// The pickle names no class but those of a fixed list: any other record is written as a dict.
/// Whatever it changes, it tells its context.
class Writer : public Pickler {
 public:
  /// Call it once. The caller has bounded the depth of `root`.
  void write(const Value& root) {
    op(Op::Proto, static_cast<std::uint8_t>(for_torch() ? 2 : 4));
    // A lone scalar or tuple could spell the start of a safetensors or a legacy torch file.
    if (!for_torch() && !includes(keyed_kinds | kind_set(Kind::List, Kind::Tensor), root.kind())) {
      for (int pair = 0; pair < 2; ++pair) op(Op::None, Op::Pop);
    }
    value(root);
    op(Op::Stop);
  }

  /// No less than a reader charges for what has been written, apart from the tensors.
  [[nodiscard]] std::uint64_t reading_cost() const { return cost_; }

  void value(const Value& given) final {
    // A key is written in a frozen form, which must not stand in for the mutable one.
    given.is_ref() && !in_key_ ? shared(given) : content(given);
  }

  void set_attributes(const Value& record) final {
    std::vector<Value::Item> all(record.items().begin(), record.items().end());
    for (const Value::Item& attribute : attributes_of(record)) {
      const bool is_free = attribute.first.kind() == Kind::Str && !record.contains(attribute.first);
      is_free ? all.push_back(attribute) : leave_out(attribute.first);
    }
    build(all);
  }

 protected:
  using Pickler::Pickler;

  virtual void tensor(const Tensor& tensor) = 0;

 private:
  using Items = std::span<const Value::Item>;

  struct Shared {
    std::uint32_t index = 0;
    std::uint64_t cost = 0;
    bool keeps_identity = false;
  };

  /// As in Python, so that a reader's stack stays small.
  static constexpr std::size_t batch_size = 1000;

  void spend(std::uint64_t cost) {
    cost_ = saturating_add(cost_, in_key_ ? 5 * cost : cost);
    if (in_repeat_ && !repeats_.try_charge(cost)) [[unlikely]]
      context().fail(
          "expected state that a pickle can hold, found items that very many objects share",
          "save as .sk");
  }

  [[gnu::noinline]] void shared(const Value& given) {
    const RefNode* ref = &ValueAccess::node<RefNode>(given);
    while (ref->target.is_ref()) ref = &ValueAccess::node<RefNode>(ref->target);
    const auto [id, is_new] = refs_.meet({ref->token.get()});
    if (is_new) {
      const std::uint64_t cost = cost_;
      const std::uint64_t mutables = mutables_;
      content(given);
      refs_[id] = {remember(), cost_ - cost, mutables_ != mutables || is_long_text(given)};
      return spend(cost::written_container);
    }
    const Shared& known = refs_[id];
    recall(known.index);
    spend(cost::written_scalar);
    if (known.keeps_identity) {
      mutables_ += is_long_text(given) ? 0U : 1U;
    } else {
      spend(known.cost);
      context().lose(concat("a shared ", kind_name(given.kind()), " becomes a copy"));
    }
  }

  void content(const Value& given) {
    const Value& value = ValueAccess::target(given);
    spend(cost::written_scalar);
    switch (value.kind()) {
      case Kind::None:
        return op(Op::None);
      case Kind::Bool:
        return boolean(ValueAccess::payload<bool>(value));
      case Kind::Int:
        return integer(ValueAccess::integer(value));
      case Kind::Float:
        return real(ValueAccess::payload<double>(value));
      case Kind::Str:
        spend(2 * ValueAccess::text(value).size());
        return text(ValueAccess::text(value));
      case Kind::Bytes:
        spend(cost::written_container + 4 * ValueAccess::text(value).size());
        return bytes(ValueAccess::text(value));
      default:
        return object(given);
    }
  }

  void object(const Value& value) {
    spend(cost::written_container);
    if (includes(mutable_kinds, value.kind())) ++mutables_;
    switch (value.kind()) {
      case Kind::Complex: {
        const auto number = ValueAccess::boxed<std::complex<double>>(ValueAccess::target(value));
        global("builtins.complex");
        real(number.real());
        real(number.imag());
        return op(Op::Tuple2, Op::Reduce);
      }
      case Kind::Enum:
        return enum_member(value);
      case Kind::List:
        if (in_key_) context().lose("a list in a key becomes a tuple");
        return sequence(value.elements(), !in_key_);
      case Kind::Tuple:
        return sequence(value.elements(), false);
      case Kind::Set:
        return set(value.elements());
      case Kind::Dict:
        return ValueAccess::note(value) != nullptr ? noted_dict(value) : dict(value.items());
      case Kind::Record:
        return record(value);
      case Kind::Slice:
        if (for_torch()) refuse_for_torch("a slice");
        global("builtins.slice");
        sequence(value.elements(), false);
        return op(Op::Reduce);
      case Kind::Ellipsis:
        if (for_torch()) refuse_for_torch("Ellipsis");
        return global("builtins.Ellipsis");
      case Kind::Tensor: {
        const Tensor& savable = require_savable_tensor(value, context());
        lose_torch_attributes(context(), savable);
        return tensor(savable);
      }
      default:
        context().fail(concat("expected state that can be stored, found ",
                              describe_foreign(ValueAccess::target(value))),
                       "it lives only in memory");
    }
  }

  [[gnu::noinline]] void enum_member(const Value& member) {
    if (const std::optional<DType> dtype = dtype_of_member(member)) {
      spend(cost::written_record);
      if (for_torch()) return torch::spell_torch_dtype(*this, *dtype);
      // The others would make the file need ml_dtypes.
      if (numpy::numpy_code(*dtype)) return numpy::spell_numpy_dtype(*this, *dtype);
    }
    const Value* const own = value_of_member(member);
    if (context().losses() != nullptr) {
      context().lose(concat("a member of ", printable(member.type_name()), " becomes its ",
                            own != nullptr ? "value" : "name"));
    }
    own != nullptr ? value(*own) : text(member.member_name());
  }

  void sequence(std::span<const Value> elements, bool as_list) {
    PathFrame frame(context());
    if (as_list) op(Op::EmptyList);
    op(Op::Mark);
    for (std::size_t index = 0; index < elements.size(); ++index) {
      if (as_list && index != 0 && index % batch_size == 0) op(Op::Appends, Op::Mark);
      frame.at(index);
      value(elements[index]);
    }
    op(as_list ? Op::Appends : Op::Tuple);
  }

  void set(std::span<const Value> elements) {
    if (in_key_ && for_torch()) refuse_for_torch("a frozenset");
    require_distinct(elements, std::identity(), context());
    global(in_key_ ? "builtins.frozenset" : "builtins.set");
    const bool outer = std::exchange(in_key_, true);
    sequence(elements, true);
    in_key_ = outer;
    op(Op::Tuple1, Op::Reduce);
  }

  /// An instance of `type`, if that is given.
  void dict(Items items, std::string_view type = {}) {
    require_distinct(
        items, [](const Value::Item& item) -> const Value& { return item.first; }, context());
    // A reader looks for Paddle's keys only among those that are set in the outermost dict.
    const bool as_argument =
        !for_torch() && context().depth() == 0 &&
        std::any_of(items.begin(), items.end(), [](const Value::Item& item) {
          return item.first == paddle::paddle_names_key || item.first == paddle::paddle_pieces_key;
        });
    if (as_argument) {
      return call(type.empty() ? "builtins.dict" : type, [&] {
        op(Op::EmptyDict);
        set_items(items);
      });
    }
    type.empty() ? op(Op::EmptyDict) : call(type, [] {});
    set_items(items);
  }

  void set_items(Items items) {
    PathFrame frame(context());
    op(Op::Mark);
    for (std::size_t index = 0; index < items.size(); ++index) {
      frame.name_by(&name_value_key, &items[index].first);
      frame.at(index);
      const bool outer = std::exchange(in_key_, true);
      value(items[index].first);
      in_key_ = outer;
      value(items[index].second);
    }
    op(Op::SetItems);
  }

  void build(Items attributes) {
    if (attributes.empty()) return;
    spend(cost::written_record + cost::written_scalar * context().depth() * attributes.size());
    op(Op::EmptyDict);
    set_items(attributes);
    op(Op::Build);
  }

  void leave_out(const Value& attribute) {
    context().lose("an attribute is left out", name_value_key(&attribute, 0));
  }

  [[gnu::noinline]] void noted_dict(const Value& value) {
    spend(cost::written_container);
    const Value* const type = find_in_note(value, note_key::type);
    const std::string_view name =
        type != nullptr && type->kind() == Kind::Str ? text_of(*type) : std::string_view();
    if (is_noted_dict_class(name)) {
      dict(value.items(), name);
      return build_from(value, attributes_of(value));
    }
    if (!name.empty()) context().lose(concat("a ", printable(name), " becomes a dict"));
    for (const Value::Item& attribute : attributes_of(value)) leave_out(attribute.first);
    dict(value.items());
  }

  [[gnu::noinline]] void record(const Value& record) {
    spend(cost::written_record);
    if (spell_python_object(*this, record) || torch::TorchSpelling(*this, record).spell() ||
        numpy::spell_numpy_object(*this, record)) {
      if (find_in_note(record, note_key::rebuild) != nullptr) tag();
      return;
    }
    if (context().losses() != nullptr) {
      context().lose(
          record.type_name() == cycle_type
              ? concat("a link that closed a cycle (", cycle_type, ") becomes an empty dict")
              : concat("a record of type ", printable(record.type_name()), " becomes a dict"));
    }
    // Attributes stay apart from the fields, on the one kind of dict that can have any.
    std::vector<Value::Item> attributes(attributes_of(record).begin(), attributes_of(record).end());
    if (find_in_note(record, note_key::is_state) != nullptr)
      attributes.emplace_back(state_attribute, true);
    const std::string_view type = attributes.empty() ? "" : "collections.OrderedDict";
    const Value* const entries = entries_of(record);
    if (entries == nullptr) {
      dict(record.items(), type);
    } else {
      spell_out(*entries, [&] { dict_subclass(*entries, record.items(), type); });
    }
    build_from(record, attributes);
  }

  void build_from(const Value& owner, Items attributes) {
    const Value* stored = find_in_note(owner, note_key::attributes);
    spell_out(stored != nullptr ? *stored : Value(), [&] { build(attributes); });
  }

  /// Runs `write`, which copies the items of `dict`. That is bounded if the dict recurs.
  void spell_out(const Value& dict, Action write) {
    const bool recurs =
        dict.is_ref() && !spelled_out_.meet({&ValueAccess::node(ValueAccess::target(dict))}).second;
    const bool outer = std::exchange(in_repeat_, in_repeat_ || recurs);
    write();
    in_repeat_ = outer;
  }

  /// Its entries, and then the fields that say more than those do.
  [[gnu::noinline]] void dict_subclass(const Value& entries, Items fields, std::string_view type) {
    std::vector<Value::Item> items(entries.items().begin(), entries.items().end());
    for (const auto& [name, field] : fields) {
      const bool is_own_state = name == "__state__" && field.type_name() == cycle_type;
      if (name == "__entries__" || is_own_state) continue;
      if (const Value* const entry = entries.find(name); entry == nullptr) {
        items.emplace_back(name, field);
      } else if (!repeats_entry(field, *entry)) {
        leave_out(name);
      }
    }
    dict(items, type);
  }

  bool in_key_ = false;
  bool in_repeat_ = false;
  Budget repeats_{{}, 0};
  IdentityMap<bool> spelled_out_;
  IdentityMap<Shared> refs_;
  std::uint64_t mutables_ = 0;
  std::uint64_t cost_ = 0;
};

}  // namespace statekit::formats::detail::dialects
