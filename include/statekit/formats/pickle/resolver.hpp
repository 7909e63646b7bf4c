// resolver.hpp: turns a Graph into a Value, with its sharing kept and its cycles cut or refused.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/graph.hpp"

namespace statekit::formats::detail::pickle {

/// It recurses only beneath a `PathFrame`, so no deeper than the limit allows.
class Resolver {
 public:
  class Fields;

  Resolver(const Graph& graph, ParseContext& context)
      : graph_(graph), context_(context), built_(graph.object_count()) {}
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  virtual ~Resolver() = default;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] ParseContext& context() const { return context_; }
  [[nodiscard]] const Value& metadata() const { return metadata_; }

  Value convert(Slot slot) { return slot.is_object() ? object(slot, true) : leaf(slot); }

  /// For a Value that is to be taken apart. Its children lose the cover of its ref, so each use is
  /// charged in full.
  Value convert_to_unpack(Slot slot) { return slot.is_object() ? object(slot, false) : leaf(slot); }

  /// What a wrapper holds. The wrapper leaves no trace, but is a level and takes time like a
  /// record.
  Value convert_wrapped(Slot slot) {
    const PathFrame frame(context_);
    context_.budget.charge(cost::pickled_record);
    return convert(slot);
  }

  /// A str, or bytes if it is not UTF-8.
  Value text(std::string_view content) {
    context_.grow(content.size());
    return content;
  }

  [[gnu::noinline]] std::vector<Value> convert_each(Slots slots) {
    PathFrame frame(context_);
    context_.grow(slots.size() * sizeof(Value) + cost::pickled_container);
    std::vector<Value> values;
    values.reserve(slots.size());
    for (const Slot slot : slots) {
      frame.at(values.size());
      values.push_back(convert(slot));
    }
    return values;
  }

  /// A set; but a list if Python tells the elements apart by identity and their Values would
  /// merge or could not be hashed.
  [[gnu::noinline]] Value set(Slots slots) {
    const ParseContext::Tally before = context_.tally;
    std::vector<Value> elements = convert_each(slots);
    if (!may_hash(elements, before)) return Value::list(std::move(elements));
    Value made = Value::set_of(elements);
    const bool whole =
        made.size() == elements.size() || std::all_of(slots.begin(), slots.end(), is_simple_key);
    return whole ? made : Value::list(std::move(elements));
  }

  /// A dict; but a list of pairs if its keys could not be a set.
  [[gnu::noinline]] Value dict(Slots entries) {
    const std::size_t measure = context_.begin_measure();
    context_.grow((entries.size() + 4) * sizeof(Value) + cost::pickled_container);
    std::vector<Value::Item> items(entries.size() / 2);
    bool are_simple = true;
    bool hashable = true;
    {
      PathFrame frame(context_);
      for (std::size_t index = 0; index < items.size(); ++index) {
        auto& [key, value] = items[index];
        const ParseContext::Tally before = context_.tally;
        // A key is hashed wherever it occurs, so long text is no cheaper the second time.
        key = entries[2 * index].is_object() ? convert(entries[2 * index])
                                             : leaf(entries[2 * index], false);
        if (!is_simple_key(entries[2 * index])) {
          are_simple = false;
          hashable = hashable && may_hash({&key, 1}, before);
        }
        frame.name_by(&name_value_key, &key);
        frame.at(index);
        value = convert(entries[2 * index + 1]);
        frame.at_no_child();
      }
    }
    const std::size_t height = context_.end_measure(measure);
    return are_simple ? Value::dict(std::move(items)) : dict_or_pairs(items, hashable, height);
  }

  /// Keeps a fact about the present object in the metadata, under the object's path.
  void set_aside(std::string_view name, Value value) {
    context_.budget.charge(context_.depth() + 1, cost::path_level);
    metadata_.set(text(context_.path(name_in_path(name))), std::move(value));
  }

 protected:
  /// What a global, a call or a persistent id stands for.
  virtual Value interpret(Slot slot) = 0;
  /// What a tuple inside an inert record stands for, if that is more than its elements.
  virtual std::optional<Value> interpret_state(Slots elements) = 0;

 private:
  /// An object that the pickle refers to more than once.
  struct Shared {
    Value value{};
    ParseContext::Tally tally{};  // What it added.
    std::size_t height = 0;
    std::size_t records_around = 0;
    bool finished = false;
  };

  /// Whether two such keys have one Value only if they are one key in Python too.
  static bool is_simple_key(Slot key) { return key.type < Type::Global && key.type != Type::Float; }

  /// Whether `keys`, which were made since `before`, can be keys in Python too. Hashing walks all
  /// that they hold, through refs as well, and is charged so.
  [[gnu::noinline]] bool may_hash(std::span<const Value> keys, const ParseContext::Tally& before) {
    const ParseContext::Tally& now = context_.tally;
    if (now.tensors != before.tensors) return false;
    context_.budget.charge(growth(before.expanded, now.expanded), cost::walked_data_byte);
    return std::all_of(keys.begin(), keys.end(), is_freezable);
  }

  static bool is_freezable(const Value& key) {
    if (key.kind() == Kind::Dict || key.kind() == Kind::Slice) return false;
    if (key.kind() == Kind::Record) {
      return std::all_of(key.items().begin(), key.items().end(),
                         [](const Value::Item& field) { return is_freezable(field.second); });
    }
    return !includes(element_kinds, key.kind()) ||
           std::all_of(key.elements().begin(), key.elements().end(), is_freezable);
  }

  static std::uint64_t growth(std::uint64_t before, std::uint64_t now) {
    return now == max_uint64 ? now : now - before;
  }

  [[gnu::noinline]] Value dict_or_pairs(std::vector<Value::Item>& items, bool hashable,
                                        std::size_t height) {
    if (hashable) {
      Value made = Value::dict(items);
      if (made.size() == items.size()) return made;
    }
    context_.require_room(height + 1);
    context_.grow(items.size(), cost::pickled_container);
    std::vector<Value> pairs;
    pairs.reserve(items.size());
    for (auto& [key, value] : items) {
      pairs.push_back(Value::tuple({std::move(key), std::move(value)}));
    }
    return Value::list(std::move(pairs));
  }

  [[gnu::noinline]] Value leaf(Slot slot, bool may_share = true) {
    switch (slot.type) {
      case Type::None:
        return {};
      case Type::Bool:
        return slot.payload != 0;
      case Type::Int:
        return static_cast<std::int64_t>(slot.payload);
      case Type::Float:
        return std::bit_cast<double>(slot.payload);
      case Type::Global:
        return interpret(slot);
      default:
        break;
    }
    const std::string_view content = graph_.text(slot);
    if (may_share && content.size() > longest_copied_text && graph_.recurs(slot)) {
      return recurring_text(slot);
    }
    context_.grow(content.size());
    if (slot.type == Type::WideInt) return Value::int_from_bytes(bytes_of(content));
    return slot.type == Type::Bytes ? Value::bytes(content) : Value(content);
  }

  [[gnu::noinline]] Value recurring_text(Slot slot) {
    Value& text = texts_[slot.payload];
    if (text.is_none()) {
      const ParseContext::Tally outer = context_.tally;
      text = Value::ref(leaf(slot, false));
      context_.tally = outer;
    }
    context_.tally.expanded = saturating_add(context_.tally.expanded, text.size());
    return text;
  }

  Value object(Slot slot, bool keeps_ref) {
    context_.require_stack();
    return context_.locating(
        [&] { return graph_.is_shared(slot) ? shared_object(slot, keeps_ref) : build(slot); });
  }

  Value build(Slot slot) {
    if (built_[slot.payload]) context_.budget.charge(cost::rebuilding);
    built_[slot.payload] = true;
    Value made = contents(slot);
    const bool frozen = slot.type == Type::FrozenSet || slot.is_call_of(Known::FrozenSet);
    if (!frozen && includes(mutable_kinds, made.kind())) ++context_.tally.mutables;
    return made;
  }

  Value contents(Slot slot) {
    if (slot.type == Type::Dict) return dict(graph_.entries(slot));
    if (slot.type == Type::Call || slot.type == Type::External) return interpret(slot);
    return collection(slot);
  }

  [[gnu::noinline]] Value collection(Slot slot) {
    if (slot.type == Type::Set || slot.type == Type::FrozenSet) return set(graph_.elements(slot));
    if (slot.type == Type::Tuple && open_records_ != 0) {
      if (std::optional<Value> state = interpret_state(graph_.elements(slot)))
        return std::move(*state);
    }
    std::vector<Value> elements = convert_each(graph_.elements(slot));
    return (slot.type == Type::List ? Value::list : Value::tuple)(std::move(elements));
  }

  [[gnu::noinline]] Value shared_object(Slot slot, bool keeps_ref) {
    const auto [place, is_new] = shared_.try_emplace(slot.payload);
    Shared& shared = place->second;
    if (!is_new) return shared.finished ? repeat(shared, keeps_ref) : cycle(slot, shared);
    context_.budget.charge(2 * sizeof(Shared));
    shared.records_around = open_records_;
    // Counting afresh keeps this object's numbers exact even if the totals have saturated.
    const ParseContext::Tally outer = std::exchange(context_.tally, {});
    const std::size_t measure = context_.begin_measure();
    shared.value = build(slot);
    shared.height = context_.end_measure(measure);
    shared.tally = std::exchange(context_.tally, outer);
    shared.finished = true;
    // What cannot change, and holds nothing that can, has no identity to keep.
    if ((shared.tally.mutables != 0 || is_long_text(shared.value)) && !shared.value.is_ref()) {
      shared.value = Value::ref(std::move(shared.value));
    }
    count(shared, keeps_ref);
    return shared.value;
  }

  /// Adds a use of `shared` to the tally, and returns the size that it adds.
  std::uint64_t count(const Shared& shared, bool keeps_ref) {
    ParseContext::Tally& tally = context_.tally;
    const std::uint64_t size = keeps_ref && shared.value.is_ref() ? 0 : shared.tally.size;
    tally.size = saturating_add(tally.size, size);
    tally.expanded = saturating_add(tally.expanded, shared.tally.expanded);
    tally.tensors += shared.tally.tensors != 0 ? 1 : 0;
    tally.mutables += shared.tally.mutables != 0 ? 1 : 0;
    return size;
  }

  Value repeat(const Shared& shared, bool keeps_ref) {
    context_.require_room(shared.height);
    context_.budget.charge(count(shared, keeps_ref));
    return shared.value;
  }

  [[gnu::cold, gnu::noinline]] Value cycle(Slot slot, const Shared& shared) {
    if (open_records_ == shared.records_around) {
      refuse(concat("expected a tree or a graph without cycles, found ", graph_.describe(slot),
                    " that contains itself"));
    }
    context_.require_room(1);
    context_.grow(cost::pickled_record);
    return Value::record(cycle_type);
  }

  const Graph& graph_;
  ParseContext& context_;
  std::vector<bool> built_;
  std::unordered_map<std::uint64_t, Shared> shared_;
  std::unordered_map<std::uint64_t, Value> texts_;
  std::size_t open_records_ = 0;
  Value metadata_ = Value::dict();
};

/// Collects the fields of an inert record. While it lives, a link back to the record or to what
/// holds it becomes a marker.
class Resolver::Fields {
 public:
  explicit Fields(Resolver& resolver) : resolver_(resolver), path_frame_(resolver.context_) {
    resolver.context_.grow(cost::pickled_record);
    path_frame_.name_by(&name_);
    ++resolver.open_records_;
  }
  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;
  ~Fields() { --resolver_.open_records_; }

  [[nodiscard]] const std::vector<Value::Item>& items() const { return items_; }

  /// Adds the field that `make()` gives.
  template <class Make>
  void make(std::string_view name, const Make& make) {
    name_ = name;
    path_frame_.at(0);
    Value value = make();
    path_frame_.at_no_child();
    put(name, std::move(value));
  }

  void add(std::string_view name, Slot slot) {
    make(name, [&] { return resolver_.convert(slot); });
  }

  void put(std::string_view name, Value value) {
    resolver_.context_.grow(sizeof(Value::Item));
    items_.emplace_back(resolver_.text(name), std::move(value));
  }

  /// An object's attributes become fields, from its `__dict__` or from that and its slots. Any
  /// other state, or one with a name that is taken, becomes the field `__state__`.
  [[gnu::noinline]] void add_state(Slot state) {
    if (state.type == Type::None) return;
    const Value value = resolver_.convert_to_unpack(state);
    std::span<const Value> parts(&value, 1);
    if (value.kind() == Kind::Tuple && value.size() == 2 && value.at(1).kind() == Kind::Dict) {
      parts = value.elements();
    }
    if (!std::all_of(parts.begin(), parts.end(),
                     [&](const Value& part) { return has_free_names(part, parts); })) {
      return put("__state__", value);
    }
    for (const Value& part : parts) {
      if (part.is_none()) continue;
      items_.insert(items_.end(), part.items().begin(), part.items().end());
    }
  }

  Value finish(std::string_view type_name, int version = 0) {
    resolver_.context_.grow(type_name.size());
    return Value::record(type_name, std::move(items_), version);
  }

 private:
  [[nodiscard]] bool has_free_names(const Value& part, std::span<const Value> parts) const {
    if (part.is_none()) return true;
    // What a ref within a pair holds has been charged only once, so it stays behind the ref.
    if (part.kind() != Kind::Dict || (parts.size() == 2 && part.is_ref())) return false;
    const bool follows_dict = &part != parts.data() && parts[0].kind() == Kind::Dict;
    for (const auto& [name, value] : part.items()) {
      if (name.kind() != Kind::Str || (follows_dict && parts[0].contains(name))) return false;
    }
    return std::none_of(items_.begin(), items_.end(),
                        [&](const Value::Item& field) { return part.contains(field.first); });
  }

  Resolver& resolver_;
  PathFrame path_frame_;
  std::string_view name_;
  std::vector<Value::Item> items_;
};

}  // namespace statekit::formats::detail::pickle
