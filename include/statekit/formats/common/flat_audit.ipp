// flat_audit.ipp: the audit of the formats that hold only named tensors.
#pragma once

#include "statekit/formats/common/flat_audit.hpp"

namespace statekit::formats::detail {

STATEKIT_FUNC void audit_flat(const Value& state, Losses& losses) { FlatAudit::run(state, losses); }

}  // namespace statekit::formats::detail
