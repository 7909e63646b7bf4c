// reader.hpp: the weights and constants in what torch.export saves. Its graph is not looked at.
#pragma once

#include <algorithm>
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

#include "statekit/formats/json.hpp"
#include "statekit/formats/pt/archive.hpp"
#include "statekit/formats/pt2/recognise.hpp"

namespace statekit::formats::detail::pt2 {

using namespace pickle;  // NOLINT(*-using-namespace)

/// torch's name for a dtype that its schema numbers; or empty.
inline std::string_view dtype_name_of(std::int64_t code) {
  constexpr auto first = std::to_array<std::string_view>(
      {"uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32",
       "complex64", "complex128", "bool", "bfloat16"});
  constexpr auto later =
      std::to_array<std::string_view>({"uint16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz",
                                       "float8_e5m2fnuz", "float8_e8m0fnu", "uint32", "uint64"});
  const auto number = static_cast<std::uint64_t>(code);
  if (number - 1 < first.size()) return first[number - 1];
  return number - 28 < later.size() ? later[number - 28] : "";
}

inline const Value& field(const Value& object, std::string_view name, Kind kind) {
  const Value* found = torch::part_of(object, name, kind);
  if (found == nullptr) refuse(concat("expected a ", kind_name(kind), " as ", quote(name)));
  return *found;
}

/// A count, which may be spelled `{"as_int": 3}`.
inline std::int64_t count_in(const Value& number) {
  const Value* inner = torch::part_of(number, "as_int", Kind::Int);
  const std::optional<std::int64_t> count = int_within(inner ? *inner : number, 0, INT64_MAX);
  if (!count) refuse("expected a count as a size, a stride or an offset, found something else");
  return *count;
}

inline Shape counts_in(const Value& list) {
  if (list.kind() != Kind::List || list.size() > max_rank) {
    refuse(concat("expected a list of at most ", max_rank, " sizes or strides"));
  }
  Shape counts;
  for (const Value& number : list.elements()) counts.push_back(count_in(number));
  return counts;
}

class Reader {
 public:
  Reader(const FileContent& file, const LoadOptions& options)
      : context_(options.limits, file.bytes.size()),
        archive_(file, context_, options, &require_folder),
        verify_tensors_(options.verify_tensors) {}

  /// One model is a dict by dotted names. Several are a dict of those.
  Document read() && {
    Document document{Value::dict()};
    const bool is_old = archive_.has(old_program);
    archive_.add_extra_files(is_old ? "extra_files/" : "extra/", document.metadata);
    if (is_old) {
      for (const char* name : {"serialized_state_dict", "serialized_constants"}) {
        // The earliest have the suffix .json, but the same content.
        const std::string as_json = concat(name, ".json");
        add_pickled(archive_.has(as_json) ? as_json : concat(name, ".pt"), document.content);
      }
      return document;
    }
    const std::vector<std::string_view> exported = archive_.names_between("models/", ".json");
    const std::vector<std::string_view> compiled =
        archive_.names_between("data/aotinductor/", "/weights_config.json");
    if (exported.empty() && compiled.empty()) {
      refuse("expected weights in the .pt2 archive, found none outside its compiled code",
             "save the model with torch.export.save");
    }
    if (exported.size() + compiled.size() == 1) {
      document.content = exported.empty() ? compiled_model(compiled[0]) : model(exported[0]);
      return document;
    }
    for (const std::string_view name : exported) {
      add(name, document.content, [&] { return model(name); });
    }
    for (const std::string_view name : compiled) {
      if (document.content.contains(name)) continue;
      add(name, document.content, [&] { return compiled_model(name); });
    }
    return document;
  }

 private:
  struct Loaded {
    std::shared_ptr<Storage> bytes;
    std::size_t swap_unit = 1;
  };

  template <class Make>
  void add(std::string_view name, Value& into, const Make& make) {
    PathFrame frame(context_);
    frame.name_by(&name);
    frame.at(0);
    context_.locating([&] {
      context_.grow(name.size() + cost::pickled_record);
      if (into.contains(name)) refuse("expected one weight or constant of this name, found two");
      into.set(name, make());
    });
  }

  Value model(std::string_view name) {
    Value state = Value::dict();
    for (const std::string_view kind : {"weights", "constants"}) {
      const std::string folder = concat("data/", kind, "/");
      if (const std::string whole = concat(folder, name, ".pt"); archive_.has(whole)) {
        add_pickled(whole, state);  // As torch 2.8 wrote them.
        continue;
      }
      const Value config = json(concat(folder, name, "_", kind, "_config.json"));
      for (const Value::Item& entry : field(config, "config", Kind::Dict).items()) {
        add(text_of(entry.first), state, [&] { return payload(folder, entry.second); });
      }
    }
    return state;
  }

  /// AOTInductor's weights are each `[member, shape, strides, offset]`, of a pickled tensor.
  Value compiled_model(std::string_view name) {
    Value state = Value::dict();
    const Value config = json(concat("data/aotinductor/", name, "/weights_config.json"));
    if (config.kind() != Kind::Dict) refuse("expected a dict in weights_config.json");
    for (const Value::Item& entry : config.items()) {
      add(text_of(entry.first), state, [&] {
        const Value& parts = entry.second;
        if (parts.kind() != Kind::List || parts.size() != 4 || parts.at(0).kind() != Kind::Str) {
          refuse("expected a member, a shape, strides and an offset");
        }
        const Value whole = pickled(concat("data/weights/", text_of(parts.at(0))));
        if (whole.kind() != Kind::Tensor) refuse("expected a tensor in its member");
        return view(storage_of(tensor_of(whole)), tensor_of(whole).dtype(), counts_in(parts.at(1)),
                    counts_in(parts.at(2)), count_in(parts.at(3)));
      });
    }
    return state;
  }

  Value json(const std::string& name) {
    const FileContent text = archive_.parsed(name);
    context_.budget.charge(text.bytes.size(), sizeof(Value));
    try {
      return parse_json(chars_of(text.bytes), {.max_depth = context_.max_depth()});
    } catch (const DecodeError& error) {
      refuse(concat("in the member ", quote(name), ": ", error.details().reason));
    }
  }

  void add_pickled(const std::string& name, Value& state) {
    if (archive_.member(name).size == 0) return;
    const Value all = pickled(name);
    if (all.kind() != Kind::Dict) refuse(concat("expected a dict in the member ", quote(name)));
    for (const Value::Item& entry : all.items()) {
      if (entry.first.kind() != Kind::Str) refuse(concat("expected names in ", quote(name)));
      add(text_of(entry.first), state, [&] { return entry.second; });
    }
  }

  /// A member that `torch.save` wrote, or else `pickle`. Many names can use one, so it is a ref.
  Value pickled(const std::string& name) {
    auto& [value, height] = pickled_[name];
    if (value.is_ref()) {
      context_.require_room(height);
      return value;
    }
    const std::size_t measure = context_.begin_measure();
    const FileContent content = archive_.nested(name);
    value =
        Value::ref(zip::has_signature(content.bytes)
                       ? pt::read_inner_archive(context_, content, verify_tensors_).content
                       : dialects::read_graph(
                             Parser(archive_.parsed(name), 0, context_.budget).parse(), context_)
                             .content);
    height = context_.end_measure(measure);
    return value;
  }

  Value payload(const std::string& folder, const Value& entry) {
    constexpr std::int64_t strided_layout = 7;
    const std::string name = concat(folder, text_of(field(entry, "path_name", Kind::Str)));
    if (field(entry, "use_pickle", Kind::Bool) == true) return pickled(name);
    const Value& meta = field(entry, "tensor_meta", Kind::Dict);
    if (const std::int64_t layout = count_in(field(meta, "layout", Kind::Int));
        layout != strided_layout) {
      refuse(concat("expected a dense tensor, found one of layout number ", layout));
    }
    const std::int64_t code = count_in(field(meta, "dtype", Kind::Int));
    const std::string type = concat("torch.", dtype_name_of(code));
    const std::optional<DType> own = torch::torch_dtype(type);
    const std::optional<DType> dtype =
        own || archive_.big_endian() ? own : torch::torch_raw_dtype(type);
    if (!dtype) refuse(concat("expected a dtype that statekit has, found number ", code));
    const Shape shape = counts_in(field(meta, "sizes", Kind::List));
    const Shape strides = counts_in(field(meta, "strides", Kind::List));
    if (archive_.member(name).size == 0 && element_count(shape) != 0) {
      return without_data(*dtype, shape, strides);
    }
    Value tensor = view(storage(name, *dtype), *dtype, shape, strides,
                        count_in(field(meta, "storage_offset", Kind::Dict)));
    if (own) return tensor;
    return numpy::labelled_array(context_, "torch.raw_tensor", {"dtype", type},
                                 {"bits", std::move(tensor)});
  }

  /// A fake or a meta tensor, for which torch would make up zeros.
  Value without_data(DType dtype, const Shape& shape, const Shape& strides) {
    context_.require_room(2);
    context_.grow(2 * shape.rank() * sizeof(Value) + 2 * cost::pickled_record);
    return Value::record("torch.meta_tensor",
                         {{"dtype", Value::enum_member("DType", dtype_name(dtype))},
                          {"shape", Value::tuple({shape.begin(), shape.end()})},
                          {"strides", Value::tuple({strides.begin(), strides.end()})}});
  }

  std::shared_ptr<Storage> storage(const std::string& name, DType dtype) {
    const std::size_t unit = archive_.big_endian() ? numpy::swap_unit(dtype) : 1;
    Loaded& loaded = storages_[name];
    if (!loaded.bytes) {
      loaded = {context_.storage(archive_.elements(archive_.member(name)), widest_alignment, unit),
                unit};
    }
    if (loaded.swap_unit != unit) {
      refuse("expected one element size for a big-endian storage, found two");
    }
    return loaded.bytes;
  }

  Value view(const std::shared_ptr<Storage>& bytes, DType dtype, const Shape& shape,
             const Shape& strides, std::int64_t offset) {
    if (__builtin_mul_overflow(offset, item_size(dtype), &offset)) {
      refuse("expected an offset within the storage, found a huge one");
    }
    Tensor made = make_tensor(bytes, dtype, shape, strides, offset);
    if (storage_of(made) != bytes) context_.budget.charge(storage_of(made)->size);
    context_.budget.charge(context_.budget.cost_of_repeats(made.nbytes(), bytes->size));
    return numpy::tensor_value(context_,
                               made.is_contiguous() ? made : with_torch_strides(made, strides));
  }

  ParseContext context_;
  pt::Archive archive_;
  bool verify_tensors_;
  std::map<std::string, Loaded> storages_;
  std::map<std::string, std::pair<Value, std::size_t>> pickled_;
};

inline Document read(const FileContent& file, const LoadOptions& options) {
  return Reader(file, options).read();
}

}  // namespace statekit::formats::detail::pt2
