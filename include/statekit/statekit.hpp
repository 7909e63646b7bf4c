// statekit.hpp: all of statekit that needs only the standard library.
#pragma once

#include "statekit/core/base/cpp20.hpp"

// IWYU pragma: begin_exports
#include "statekit/binary/background.hpp"
#include "statekit/binary/checkpoint_manager.hpp"
#include "statekit/binary/encoding.hpp"
#include "statekit/binary/files.hpp"
#include "statekit/binary/restoring.hpp"
#include "statekit/convert/signature.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/version.hpp"
#include "statekit/reflect/all_members.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/reflect/equal.hpp"
#include "statekit/reflect/printer.hpp"
#include "statekit/runtime/param_value.hpp"
#include "statekit/runtime/property.hpp"
#include "statekit/runtime/scope.hpp"
#include "statekit/runtime/variable.hpp"
#include "statekit/runtime/visitors.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/inspect.hpp"
#include "statekit/value/value.hpp"
// IWYU pragma: end_exports
