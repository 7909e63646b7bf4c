// key_schema.hpp: nests a checkpoint's dotted keys in the way that a C++ type is nested.
//
// Keys alone do not say where a name ends: `a.0.b` is one key of a map of tensors, or field `b` of
// element 0 of field `a`. The type does. What does not match it is left for `from_value` to report.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/value/tree/names.hpp"
#include "statekit/value/tree/nesting.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// How a type nests, as data, so that one function serves all types.
struct KeySchema {
  enum class Form : std::uint8_t { Leaf, Record, Sequence, IndexMap, NameMap };

  /// A C++ type's schema is found through a function, as the type may hold itself.
  class Part {
   public:
    constexpr explicit Part(const KeySchema& (*find)()) : find_(find) {}
    explicit Part(const KeySchema& known) : known_(&known) {}
    const KeySchema& operator()() const { return known_ != nullptr ? *known_ : find_(); }

   private:
    const KeySchema& (*find_)() = nullptr;
    const KeySchema* known_ = nullptr;
  };

  Form form = Form::Leaf;
  /// One for each field or place in a tuple; for other containers, one for all elements.
  std::span<const Part> parts{};
  const RecordInfo* record = nullptr;
  /// Whether a sequence's elements may be None, which then stands for an index that has no keys.
  bool has_gaps = false;
  std::size_t fixed_size = 0;
};

template <class T>
const KeySchema& key_schema_of();

inline const KeySchema& leaf_schema() {
  static constexpr KeySchema leaf;
  return leaf;
}

template <class... Parts>
inline constexpr std::array<KeySchema::Part, sizeof...(Parts)> part_schemas{
    KeySchema::Part(&key_schema_of<Parts>)...};

template <class... Parts>
constexpr std::span<const KeySchema::Part> schemas_of(TypeList<Parts...> /*parts*/) {
  return part_schemas<Parts...>;
}

template <class T>
constexpr KeySchema make_schema() {
  using Form = KeySchema::Form;
  if constexpr (In<T, Category::Record>) {
    return {Form::Record, schemas_of(parts_of<T>()), &record_info<T>};
  } else if constexpr (In<T, Category::Map>) {
    return {In<typename T::key_type, Category::Integer> ? Form::IndexMap : Form::NameMap,
            part_schemas<typename T::mapped_type>};
  } else {
    KeySchema schema{Form::Sequence, schemas_of(parts_of<T>())};
    if constexpr (In<T, Category::Sequence>) {
      schema.has_gaps = In<element_t<T>, Category::Optional, Category::Pointer>;
      if constexpr (is_fixed_array<T>) schema.fixed_size = sizeof(T) / sizeof(element_t<T>);
    }
    return schema;
  }
}

template <class T>
const KeySchema& key_schema_of() {
  using enum Category;
  if constexpr (In<T, Optional>) {
    return key_schema_of<element_t<T>>();
  } else if constexpr (In<T, Pointer>) {
    return key_schema_of<pointee_t<T>>();
  } else if constexpr (In<T, Adapted>) {
    return key_schema_of<state_t<T>>();
  } else if constexpr (In<T, Sequence, Tuple, Map> || (In<T, Record> && Concrete<T>)) {
    static constexpr KeySchema schema = make_schema<T>();
    return schema;
  } else {
    return leaf_schema();
  }
}

class SchemaUnflattener {
  using Form = KeySchema::Form;

 public:
  explicit SchemaUnflattener(const Limits& limits)
      : context_(Activity::Converting, limits.max_depth), budget_(limits, 0) {}

  Value nest(const Value& value, const KeySchema& schema);

 private:
  /// An item on its way down the type.
  struct Entry : FlatEntry {
    const Value* other_key = nullptr;  ///< Stands for `rest` if the key is no str.
  };

  /// The child that an entry belongs to, and how much of its key names that child.
  struct Place {
    Value key;
    const KeySchema* schema;
    std::size_t length;
  };

  Value nest_noted(const Value& value, const KeySchema& schema);

  static void append_items(std::vector<Entry>& entries, const Value& dict);

  static const KeySchema& part_at(const KeySchema& schema, std::size_t index) {
    if (schema.parts.size() == 1) index = 0;
    return index < schema.parts.size() ? schema.parts[index]() : leaf_schema();
  }

  /// The longest name of a field that starts `key`, and the field. A name may itself hold dots.
  static std::pair<std::size_t, std::size_t> find_field(const RecordInfo& record,
                                                        std::string_view key);

  static std::string_view first_part(std::string_view key) { return key.substr(0, key.find('.')); }

  static bool starts_a_child(const KeySchema& schema, std::string_view key) {
    if (schema.form == Form::Record) return find_field(*schema.record, key).first != 0;
    return schema.form == Form::NameMap || parse_index(first_part(key)).has_value();
  }

  /// A map's key may hold dots. It ends where a key of the mapped type begins.
  static std::size_t name_length(const Entry& entry, const KeySchema& mapped);

  static Place place_of(const Entry& entry, const KeySchema& schema);

  Value nest_elements(const Value& sequence, const KeySchema& schema);

  /// The child that all these entries belong to.
  Value gather(const std::vector<Entry>& entries, const KeySchema& schema);

  Value build(const std::vector<Entry>& entries, const KeySchema& schema);

  Value list_of(const std::vector<Value::Item>& items, const KeySchema& schema);

  WalkContext context_;
  Budget budget_;
  /// The refs that were merged with keys beside them, which copies their items. Data that is in
  /// memory already costs nothing until one of these is merged again.
  std::set<const Node*> merged_;
  bool repeating_ = false;
  std::list<Value> merged_records_;  ///< Kept, as nodes are known by their addresses.
  /// Each ref's target is nested once for each type, so that it stays one object.
  std::map<std::pair<const Node*, const KeySchema*>, Value> shared_;
};

inline Value unflatten_by_schema(const Value& value, const KeySchema& schema,
                                 const Limits& limits) {
  return SchemaUnflattener(limits).nest(value, schema);
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/key_schema.ipp"
#endif
