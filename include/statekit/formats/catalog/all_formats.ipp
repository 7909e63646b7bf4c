// all_formats.ipp: the compiled part of every format.
#pragma once

#include "statekit/formats.hpp"
#include "statekit/formats/catalog/catalog.ipp"
#include "statekit/formats/catalog/contents.ipp"
#include "statekit/formats/catalog/save_index.ipp"
#include "statekit/formats/gguf/gguf.ipp"
#include "statekit/formats/npy/npy.ipp"
#include "statekit/formats/pkl/pickle.ipp"
#include "statekit/formats/pt/torch_legacy.ipp"
#include "statekit/value/tree/pending_tensors.ipp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/json/json.ipp"
#include "statekit/formats/safetensors/safetensors.ipp"
#include "statekit/formats/sharded/sharded.ipp"
#endif
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/npz/npz.ipp"
#include "statekit/formats/pt/torch.ipp"
#endif
#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/mindspore/mindspore.ipp"
#include "statekit/formats/onnx/onnx.ipp"
#include "statekit/formats/paddle_meta/paddle_meta.ipp"
#endif
