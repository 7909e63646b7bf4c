// model.hpp: finds every tensor of an ONNX model, and names it for where it is.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/onnx/stored_tensor.hpp"

namespace statekit::formats::detail::onnx {

struct Entry {
  std::string name;
  std::uint64_t offset = 0;  ///< Of its message in the file.
  Shape shape{};
  StoredTensor values{};
  std::optional<StoredTensor> indices{};  ///< Only a sparse tensor has them.
};

struct Model {
  std::vector<Entry> entries{};  ///< No two have one name.
  Value metadata = Value::dict();
};

/// Steps over the tensors' data without touching it. The numbers of fields are from onnx.proto.
class ModelReader {
 public:
  ModelReader(std::string_view file, ParseContext& context) : file_(file), context_(context) {}

  Model read() && {
    reading_protobuf(place_, [&] {
      read_facts();
      // protobuf merges the occurrences of a message.
      each_message(file_, 7, [&](std::string_view graph) { read_initializers(graph); });
      const std::size_t main_count = model_.entries.size();
      each_message(file_, 7, [&](std::string_view graph) { read_nodes(graph, 1); });
      each_message(file_, 25, [&](std::string_view function) { read_function(function); });
      std::size_t index = 0;
      each_message(file_, 20, [&](std::string_view training) { read_training(training, index++); });
      make_names_distinct(main_count);
    });
    return std::move(model_);
  }

 private:
  /// Adds to the start of every name, for as long as it lives.
  class Within {
   public:
    template <class... Parts>
    explicit Within(std::string& prefix, const Parts&... parts)
        : prefix_(prefix), size_(prefix.size()) {
      prefix += concat(parts...);
    }
    Within(const Within&) = delete;
    Within& operator=(const Within&) = delete;
    ~Within() { prefix_.resize(size_); }

   private:
    std::string& prefix_;
    std::size_t size_;
  };

  /// The ways in which a `Constant` node holds numbers or text without a tensor.
  struct Literal {
    std::string_view attribute;
    std::uint32_t field;
    std::int64_t type_number;
    bool is_list;
  };

  static constexpr std::array<Literal, 6> literals{{{"value_float", 2, 1, false},
                                                    {"value_floats", 7, 1, true},
                                                    {"value_int", 3, 7, false},
                                                    {"value_ints", 8, 7, true},
                                                    {"value_string", 4, 8, false},
                                                    {"value_strings", 9, 8, true}}};

  template <class Read>
  void each_message(std::string_view parent, std::uint32_t number, const Read& read) {
    each_field(parent, number, [&](ProtobufFields& field) {
      const std::string_view message = field.bytes();
      place_ = {"", static_cast<std::uint64_t>(message.data() - file_.data())};
      read(message);
    });
  }

  void set_fact(Value& facts, std::string_view key, Value value) {
    context_.budget.charge(key.size() + cost::written_container +
                           (value.kind() == Kind::Int ? 0 : value.size()));
    facts.set(key, std::move(value));
  }

  void read_facts() {
    Value& facts = model_.metadata;
    Value opsets = Value::dict();
    std::int64_t ir_version = 0;
    bool has_graph = false;
    for (ProtobufFields fields(file_); !fields.rest().empty();) {
      place_.offset = file_.size() - fields.rest().size();
      fields.next();
      // clang-format off
      switch (fields.tag()) {
        case 1: set_fact(facts, "ir_version", ir_version = fields.integer()); break;
        case 2: set_fact(facts, "producer_name", fields.bytes()); break;
        case 3: set_fact(facts, "producer_version", fields.bytes()); break;
        case 4: set_fact(facts, "domain", fields.bytes()); break;
        case 5: set_fact(facts, "model_version", fields.integer()); break;
        case 6: set_fact(facts, "doc_string", fields.bytes()); break;
        case 7: has_graph = true; fields.skip(); break;
        case 8: read_opset(fields.bytes(), opsets); break;
        default: fields.skip();
      }
      // clang-format on
    }
    // A file that ends between two fields is a valid message, and only what it lacks can tell.
    place_.offset = file_.size();
    if (!has_graph) refuse("expected an ONNX model, found one with no graph", cut_short_hint);
    if (ir_version >= 3 && opsets.size() == 0)
      refuse("expected an ONNX model, found one that imports no operator set", cut_short_hint);
    facts.set("opset_import", std::move(opsets));
    each_message(file_, 14, [&](std::string_view entry) {
      const std::string_view key = text_field(entry, 1);
      set_fact(facts, concat(facts.contains(key) ? "metadata_props." : "", key),
               text_field(entry, 2));
    });
  }

  void read_opset(std::string_view opset, Value& opsets) {
    std::int64_t version = 0;
    each_field(opset, 2, [&](ProtobufFields& field) { version = field.integer(); });
    set_fact(opsets, text_field(opset, 1), version);
  }

  /// Starts an entry, which errors then name.
  Entry& add(std::string_view name) {
    context_.budget.charge(3 * (prefix_.size() + name.size()) + 2 * sizeof(Entry) +
                           cost::written_record);
    Entry& entry = model_.entries.emplace_back(Entry{concat(prefix_, name), place_.offset});
    place_.name = entry.name;
    if (!is_utf8(entry.name)) refuse("expected a name in UTF-8, found other bytes", damaged_hint);
    return entry;
  }

  void add_dense(std::string_view name, std::string_view tensor) {
    Entry& entry = add(name);
    entry.values = read_stored_tensor(tensor, context_.budget);
    entry.shape = entry.values.shape;
  }

  void add_sparse(std::string_view name, std::string_view sparse) {
    Entry& entry = add(name);
    entry.values = read_stored_tensor(text_field(sparse, 1), context_.budget);
    each_field(sparse, 3,
               [&](ProtobufFields& dims) { dims.append_integers(entry.shape, context_.budget); });
    const std::string_view indices = text_field(sparse, 2);
    // One with no values need have no indices.
    entry.indices = indices.empty() ? StoredTensor{.shape = {0}, .type_number = 7}
                                    : read_stored_tensor(indices, context_.budget);
    const ElementType* index_type = entry.indices->type();
    if (entry.values.type() == nullptr || entry.values.shape.rank() != 1 || index_type == nullptr ||
        dtype_info(index_type->dtype).kind != NumberKind::Signed) {
      refuse(concat("expected a row of values and their integer indices, found type ",
                    entry.values.type_number, " of shape ", to_text(entry.values.shape),
                    " and indices of type ", entry.indices->type_number));
    }
    checked_nbytes(entry.shape, item_size(entry.values.type()->dtype));
  }

  void add_literal(std::string_view attribute, const Literal& literal) {
    StoredTensor tensor{
        .type_number = literal.type_number, .message = attribute, .field = literal.field};
    std::size_t count = 0;
    each_field(attribute, literal.field, [&](ProtobufFields& field) {
      const TypedField kind = tensor.type()->field;
      if (kind == TypedField::Int64s) return field.each_integer([&](std::int64_t) { ++count; });
      count += kind == TypedField::Floats ? field.reals<float>().size() / sizeof(float)
                                          : (field.bytes(), 1);
    });
    if (literal.is_list) tensor.shape = {count};
    if (!literal.is_list && count == 0) tensor.message = {};
    Entry& entry = add("");
    entry.shape = tensor.shape;
    entry.values = std::move(tensor);
  }

  void read_initializers(std::string_view graph) {
    each_message(graph, 5,
                 [&](std::string_view tensor) { add_dense(text_field(tensor, 8), tensor); });
    each_message(graph, 15, [&](std::string_view sparse) {
      add_sparse(text_field(text_field(sparse, 1), 8), sparse);
    });
  }

  void read_graph(std::string_view graph) {
    const PathFrame level(context_);
    const Within within(prefix_, ".");
    read_initializers(graph);
    read_nodes(graph, 1);
  }

  void read_nodes(std::string_view parent, std::uint32_t number) {
    std::size_t index = 0;
    each_message(parent, number, [&](std::string_view node) { read_node(node, index++); });
  }

  void read_node(std::string_view node, std::size_t index) {
    const std::string_view op_type = text_field(node, 4);
    const std::string_view domain = text_field(node, 7);
    if (op_type == "Constant" && (domain.empty() || domain == "ai.onnx")) {
      const Within within(prefix_, "constants.", text_field(node, 2));
      return each_message(node, 5, [&](std::string_view value) { read_constant(value); });
    }
    const std::string_view name = text_field(node, 3);
    const Within within(prefix_, "nodes.",
                        name.empty() ? concat(op_type, "_", index) : std::string(name));
    read_attributes(node, 5);
  }

  void read_constant(std::string_view attribute) {
    if (!text_field(attribute, 21).empty()) return;  // The function's caller gives the value.
    const std::string_view name = text_field(attribute, 1);
    for (const Literal& literal : literals) {
      if (literal.attribute == name) return add_literal(attribute, literal);
    }
    read_attribute(attribute);
  }

  void read_attributes(std::string_view parent, std::uint32_t number) {
    each_message(parent, number, [&](std::string_view attribute) {
      const Within within(prefix_, ".", text_field(attribute, 1));
      read_attribute(attribute);
    });
  }

  /// An attribute has one tensor, sparse tensor or graph, or a list of them, or none of these.
  void read_attribute(std::string_view attribute) {
    std::size_t index = 0;
    for (ProtobufFields fields(attribute); fields.next();) {
      const std::uint32_t tag = fields.tag();
      const bool is_listed = tag == 10 || tag == 11 || tag == 23;
      if (!is_listed && tag != 5 && tag != 6 && tag != 22) {
        fields.skip();
        continue;
      }
      const Within within(prefix_, is_listed ? concat(".", index++) : "");
      const std::string_view message = fields.bytes();
      if (tag == 5 || tag == 10) add_dense("", message);
      if (tag == 22 || tag == 23) add_sparse("", message);
      if (tag == 6 || tag == 11) read_graph(message);
    }
  }

  void read_function(std::string_view function) {
    const std::string_view domain = text_field(function, 10);
    const std::string_view overload = text_field(function, 13);
    const Within named(prefix_, "functions.", domain, domain.empty() ? "" : ".",
                       text_field(function, 1), overload.empty() ? "" : ":", overload);
    read_attributes(function, 11);
    const Within within(prefix_, ".");
    read_nodes(function, 7);
  }

  void read_training(std::string_view training, std::size_t index) {
    for (const auto& [number, name] : {std::pair(1U, ".initialization"), {2U, ".algorithm"}}) {
      const Within within(prefix_, "training_info.", index, name);
      each_message(training, number, [&](std::string_view graph) { read_graph(graph); });
    }
  }

  /// A name that is taken gets `#2`, `#3` and so on. The main graph's initializers choose first,
  /// and from the last back, since that is the one of a name which runtimes use.
  void make_names_distinct(std::size_t main_count) {
    place_ = {};
    std::map<std::string, std::size_t> uses;
    std::vector<Entry*> repeats;
    for (std::size_t turn = 0; turn < model_.entries.size(); ++turn) {
      Entry& entry = model_.entries[turn < main_count ? main_count - 1 - turn : turn];
      if (!uses.emplace(entry.name, 1).second) repeats.push_back(&entry);
    }
    for (Entry* entry : repeats) {
      std::size_t& count = uses[entry->name];
      const std::string name = std::move(entry->name);
      do entry->name = concat(name, "#", ++count);
      while (!uses.emplace(entry->name, 1).second);
    }
  }

  std::string_view file_;
  ParseContext& context_;
  Model model_;
  std::string prefix_;
  ProtobufPlace place_;
};

}  // namespace statekit::formats::detail::onnx
