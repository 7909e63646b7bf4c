// statekit_operators.cpp: the peers' operators, defined with a Signature.
#include <array>
#include <cstdint>

#include "peer.hpp"
#include "statekit/python/def.hpp"

namespace sk = statekit;

PYBIND11_MODULE(statekit_operators, module) {
  using enum sk::ArgType;
  sk::python::def(module,
                  {"pool",
                   {{.name = "x", .type = Tensor},
                    {.name = "stride", .type = TupleInt, .casts = {ListInt}, .length = 2},
                    {.name = "ceil_mode", .type = Bool, .default_value = false}}},
                  [](const sk::Tensor& x, std::array<std::int64_t, 2> stride, bool ceil_mode) {
                    return peer::pool(x.shape()[0], stride, ceil_mode);
                  });
  sk::python::def(module, {"ends", {{"numbers", ListInt, {TupleInt}}}}, &peer::ends);
}
