// key_schema.ipp: the compiled part of key_schema.hpp.
#pragma once

#include "statekit/value/tree/key_schema.hpp"

namespace statekit::detail {

STATEKIT_FUNC Value SchemaUnflattener::nest(const Value& value, const KeySchema& schema) {
  // A type that asks for the entries by their field's name gets the record as it is.
  if (value.kind() == Kind::Record && schema.form != Form::Leaf && entries_of(value) != nullptr &&
      (schema.record == nullptr || find_field(*schema.record, "__entries__").first == 0)) {
    budget_.charge(entries_of(value)->size(), sizeof(Value::Item));
    if (const Value dict = entries_or_self(value); dict.kind() == Kind::Dict) {
      return nest(merged_records_.emplace_back(dict), schema);
    }
  }
  const bool is_sequence = value.kind() == Kind::List || value.kind() == Kind::Tuple;
  if (value.kind() == Kind::Dict ? schema.form == Form::Leaf
                                 : !is_sequence || schema.form != Form::Sequence) {
    return value;
  }
  if (value.is_ref()) {
    const Value& target = ValueAccess::target(value);
    Value& known = shared_[{&ValueAccess::node(target), &schema}];
    if (known.is_none()) known = Value::ref(nest_noted(value, schema));
    return known;
  }
  if (ValueAccess::is_noted(value)) return nest_noted(value, schema);
  if (is_sequence) return nest_elements(value, schema);
  std::vector<Entry> entries;
  append_items(entries, value);
  return build(entries, schema);
}

STATEKIT_FUNC Value SchemaUnflattener::nest_noted(const Value& value, const KeySchema& schema) {
  Value nested = nest(ValueAccess::target(value), schema);
  const Value* note = ValueAccess::note(value);
  if (note == nullptr || nested.kind() != Kind::Dict) return nested;
  return ValueAccess::noted(std::move(nested), *note);
}

STATEKIT_FUNC void SchemaUnflattener::append_items(std::vector<Entry>& entries, const Value& dict) {
  for (const auto& [key, value] : dict.items()) {
    const bool named = key.kind() == Kind::Str;
    entries.push_back({{named ? key.as<std::string_view>() : "", &value}, named ? nullptr : &key});
  }
}

STATEKIT_FUNC std::pair<std::size_t, std::size_t> SchemaUnflattener::find_field(
    const RecordInfo& record, std::string_view key) {
  std::pair<std::size_t, std::size_t> best{0, nowhere};
  const auto consider = [&](std::string_view name, std::size_t field) {
    if (name.size() > best.first && key.starts_with(name) &&
        (key.size() == name.size() || key[name.size()] == '.')) {
      best = {name.size(), field};
    }
  };
  for (std::size_t field = 0; field < record.field_names.size(); ++field) {
    consider(record.field_names[field], field);
  }
  for (const auto& [name, field] : record.other_names) consider(name, field);
  return best;
}

STATEKIT_FUNC std::size_t SchemaUnflattener::name_length(const Entry& entry,
                                                         const KeySchema& mapped) {
  const std::string_view key = entry.rest;
  const Kind kind = entry.value->kind();
  const bool whole = includes(keyed_kinds, kind) && entry.value->size() != 0;
  if (whole || mapped.form == Form::Leaf) return key.size();
  for (std::size_t dot = key.find('.'); dot < key.size(); dot = key.find('.', dot + 1)) {
    if (starts_a_child(mapped, key.substr(dot + 1))) return dot;
  }
  return kind == Kind::Tensor ? std::min(key.rfind('.'), key.size()) : key.size();
}

STATEKIT_FUNC SchemaUnflattener::Place SchemaUnflattener::place_of(const Entry& entry,
                                                                   const KeySchema& schema) {
  const std::string_view key = entry.rest;
  if (entry.other_key != nullptr) {
    const std::size_t index =
        entry.other_key->kind() == Kind::Int ? element_index(*entry.other_key, nowhere) : nowhere;
    const bool placed = schema.form != Form::Record;
    return {*entry.other_key, placed ? &part_at(schema, index) : &leaf_schema(), 0};
  }
  if (schema.form == Form::Record) {
    if (const auto [length, field] = find_field(*schema.record, key); field != nowhere) {
      return {key.substr(0, length), &part_at(schema, field), length};
    } else if (length != 0) {  // A name that the type says to ignore.
      return {key.substr(0, length), nullptr, length};
    }
  } else if (schema.form == Form::NameMap) {
    const std::size_t length = name_length(entry, part_at(schema, 0));
    return {key.substr(0, length), &part_at(schema, 0), length};
  } else if (const std::optional<std::size_t> index = parse_index(first_part(key))) {
    return {*index, &part_at(schema, *index), first_part(key).size()};
  }
  return {key, &leaf_schema(), key.size()};
}

STATEKIT_FUNC Value SchemaUnflattener::nest_elements(const Value& sequence,
                                                     const KeySchema& schema) {
  if (schema.parts.size() == 1 && part_at(schema, 0).form == Form::Leaf) return sequence;
  if (repeating_) budget_.charge(sequence.size(), sizeof(Value));
  std::vector<Value> elements;
  PathFrame frame(context_);
  for (const Value& element : sequence.elements()) {
    frame.at(elements.size());
    elements.push_back(nest(element, part_at(schema, elements.size())));
  }
  return Value::list(std::move(elements));
}

STATEKIT_FUNC Value SchemaUnflattener::gather(const std::vector<Entry>& entries,
                                              const KeySchema& schema) {
  if (entries.size() == 1 && entries[0].ends) return nest(*entries[0].value, schema);
  if (schema.form == Form::Leaf) {
    return unflatten_entries({entries.begin(), entries.end()}, context_);
  }
  std::vector<Entry> below;
  for (const Entry& entry : entries) {
    if (!entry.ends) {
      below.push_back(entry);
    } else if (entry.value->kind() == Kind::Dict) {
      const Node* dict = &ValueAccess::node(ValueAccess::target(*entry.value));
      if (entry.value->is_ref() && !merged_.insert(dict).second) repeating_ = true;
      append_items(below, *entry.value);
    } else {
      context_.fail("expected a value or keys below it, found both");
    }
  }
  return build(below, schema);
}

STATEKIT_FUNC Value SchemaUnflattener::build(const std::vector<Entry>& entries,
                                             const KeySchema& schema) {
  Table children;
  std::vector<std::pair<const KeySchema*, std::vector<Entry>>> groups;
  for (const Entry& entry : entries) {
    if (repeating_) budget_.charge(entry.rest.size() + 4, cost::dotted_key_byte);
    Place place = place_of(entry, schema);
    std::size_t at = children.find(KeyView(place.key));
    if (at == Table::absent) {
      at = groups.size();
      children.append(std::move(place.key), {});
      groups.emplace_back(place.schema, std::vector<Entry>());
    }
    const bool ends = place.length == entry.rest.size();
    groups[at].second.push_back(
        {{ends ? "" : entry.rest.substr(place.length + 1), entry.value, ends}});
  }
  std::vector<Value::Item> items(children.items().begin(), children.items().end());
  {
    PathFrame frame(context_);
    for (std::size_t at = 0; at < items.size(); ++at) {
      frame.name_by(&name_value_key, &items[at].first);
      frame.at(at);
      if (groups[at].first != nullptr) {
        items[at].second = gather(groups[at].second, *groups[at].first);
      }
    }
  }
  return schema.form == Form::Sequence ? list_of(items, schema) : Value::dict(std::move(items));
}

STATEKIT_FUNC Value SchemaUnflattener::list_of(const std::vector<Value::Item>& items,
                                               const KeySchema& schema) {
  std::size_t size = schema.has_gaps ? schema.fixed_size : 0;
  for (const auto& [key, element] : items) {
    const std::size_t index = key.kind() == Kind::Int ? element_index(key, nowhere) : nowhere;
    if (index == nowhere) context_.fail(concat("expected an index, found the key ", repr(key)));
    size = std::max(size, index + 1);
  }
  if (size != items.size() && !schema.has_gaps) {
    std::vector<Value> keys;
    keys.reserve(items.size());
    for (const Value::Item& item : items) keys.push_back(item.first);
    context_.fail(concat("expected the indices 0 to ", items.size() - 1, ", found ",
                         repr(Value::list(std::move(keys)))),
                  "for indices with gaps, use a map with integer keys or a vector of optionals");
  }
  budget_.charge(size - items.size(), sizeof(Value));
  std::vector<Value> elements(size);
  for (const auto& [key, element] : items) elements[element_index(key, size)] = element;
  return Value::list(std::move(elements));
}

}  // namespace statekit::detail
