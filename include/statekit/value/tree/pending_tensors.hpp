// pending_tensors.hpp: trees whose tensors have yet to be read.
#pragma once

#include <string>

#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Finishes what a reader made of a pending file, and has not shared yet. Each tensor's errors will
/// name it and the file. The tensors that have no name, such as keys, are read now. With
/// `defers_all`, those that the reader had to read become pending too, so that no two reads share.
void prepare_pending(const Value& content, const Value& metadata, const std::string& file,
                     bool defers_all);

/// A part of a prepared tree with its tensors read, on several threads. Ties within it are kept.
Value read_tensors(const Value& tree, ProgressTracker& tracker);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/pending_tensors.ipp"
#endif
