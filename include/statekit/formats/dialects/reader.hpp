// reader.hpp: the one reader behind pickles, torch's and Paddle's files, and arrays of objects.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "statekit/formats/dialects/own_objects.hpp"
#include "statekit/formats/numpy/wrapped.hpp"
#include "statekit/formats/paddle/pickled.hpp"
#include "statekit/formats/pickle/parser.hpp"
#include "statekit/formats/pickle/python_objects.hpp"
#include "statekit/formats/torch/pickled.hpp"

namespace statekit::formats::detail::dialects {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Gives a call or a persistent id the meaning that it has in one format only, or none.
using Interpreter = std::function<std::optional<Value>(Resolver&, Slot)>;

struct Dialect {
  torch::StorageSource* storages = nullptr;
  bool paddle = false;
  Interpreter interpret{};
};

class Reader final : public Resolver {
 public:
  Reader(const Graph& graph, ParseContext& context, const Dialect& dialect)
      : Resolver(graph, context),
        numpy_(*this, dialect.paddle),
        paddle_numpy_(*this, true),
        wrapped_(*this, numpy_),
        torch_(*this, dialect.storages),
        own_(*this),
        dialect_(dialect) {}

 private:
  Value interpret(Slot slot) override {
    if (slot.type == Type::Global) return global(slot);
    if (dialect_.interpret) {
      if (std::optional<Value> value = dialect_.interpret(*this, slot)) return std::move(*value);
    }
    if (slot.type == Type::External) return external(slot);
    const Call call = without_copyreg(graph(), graph().call(slot));
    std::optional<Value> value = known_object(slot, call);
    if (!value) value = inert_record(*this, call);
    return graph().is_tagged(slot) ? to_be_rebuilt(*value) : std::move(*value);
  }

  std::optional<Value> interpret_state(Slots elements) override {
    return wrapped_.in_tuple(elements);
  }

  /// It was an object of a well-known type when statekit saved it.
  [[gnu::noinline]] Value to_be_rebuilt(const Value& value) {
    if (value.kind() != Kind::Record || value.is_ref()) return value;
    context().grow(cost::pickled_record);
    return with_note(value, Value::dict({{note_key::rebuild, true}}));
  }

  [[gnu::noinline]] std::optional<Value> known_object(Slot slot, const Call& call) {
    if (call.known() == Known::Unknown) return own_.object(call);
    if (call.known() == Known::FirstArgument) {
      const bool wraps = call.is_bare() && !call.arguments.empty() && call.arguments.size() <= 2;
      return wraps ? std::optional(torch_.inner(call.arguments[0])) : std::nullopt;
    }
    if (call.known() == Known::JoblibArray) return joblib_array(call);
    std::optional<Value> value = torch_.storage(slot);
    if (!value) value = torch_.object(call);
    if (!value) value = numpy_.object(slot, call);
    if (!value) value = wrapped_.object(call);
    if (!value) value = own_.object(call);
    if (!value) value = paddle_tensor(call);
    return value ? std::move(value) : python_object(*this, slot, call);
  }

  [[gnu::noinline]] std::optional<Value> joblib_array(const Call& call) {
    if (!call.has_states(2)) return std::nullopt;
    if (call.states[1].type != Type::Bytes) return convert_wrapped(call.states[1]);
    const JoblibArray array = JoblibArray::of(graph(), call.states[0]);
    const Slot fortran{.type = Type::Bool, .payload = array.fortran ? 1U : 0U};
    return numpy_.from_state(std::array{array.shape, array.dtype, fortran, call.states[1]}, false);
  }

  [[gnu::noinline]] std::optional<Value> paddle_tensor(const Call& call) {
    const std::optional<paddle::PaddleTensor> found = paddle::find_paddle_tensor(graph(), call);
    if (!found) return std::nullopt;
    std::optional<Value> array = paddle_numpy_.object(found->array, graph().call(found->array));
    if (array && found->name.is_text()) set_aside("name", convert(found->name));
    return array;
  }

  /// A class or a function that is named but not called.
  [[gnu::noinline]] Value global(Slot slot) {
    const std::string_view name = graph().text(slot);
    if (slot.known == Known::Ellipsis) return Value::ellipsis();
    if (const std::optional<DType> dtype = torch::torch_dtype(name)) {
      return Value::enum_member("DType", dtype_name(*dtype));
    }
    Fields fields(*this);
    fields.put("__global__", true);
    return fields.finish(name);
  }

  [[gnu::noinline]] Value external(Slot slot) {
    if (std::optional<Value> storage = torch_.storage(slot)) return std::move(*storage);
    if (const Slot named = without_source(graph(), slot); named.type == Type::Global) {
      return global(named);
    }
    Fields fields(*this);
    fields.add("id", graph().id(slot));
    return fields.finish("statekit.PersistentId");
  }

  numpy::NumpyObjects numpy_;
  numpy::NumpyObjects paddle_numpy_;
  numpy::WrappedArrays wrapped_;
  torch::TorchObjects torch_;
  OwnObjects own_;
  const Dialect& dialect_;
};

[[gnu::noinline]] inline Document read_graph(const Graph& graph, ParseContext& context,
                                             const Dialect& dialect = {}) {
  Reader reader(graph, context, dialect);
  return context.locating([&] {
    Document document{reader.convert(graph.root()), reader.metadata()};
    if (dialect.paddle) paddle::restore_paddle_state(context, document);
    return document;
  });
}

}  // namespace statekit::formats::detail::dialects
