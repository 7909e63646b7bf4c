// known.hpp: the globals whose meaning the reader knows. It calls none of them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "statekit/tensor/dtype.hpp"

namespace statekit::formats::detail::pickle {

// clang-format off
enum class Known : std::uint8_t {
  Unknown,
  Dict, DefaultDict, List, Deque, Tuple, Set, FrozenSet, Bytes, Encode, Complex, Slice, Ellipsis,
  Reconstructor, NewObject, GetAttribute, Eval, PaddleTensor,
  NumpyArray, NumpyFromBuffer, NumpyScalar, NumpyDtype,
  JaxArray, DillArray, MaskedArray, PythonArray, BuiltinByName, Repr, JoblibArray, JoblibFile,
  OwnTensor, OwnStorage, OwnValue, OwnBlank, OwnRecord, OwnMember, OwnDType,
  Tensor, TensorWithDtype, OldTensor, Parameter, ParameterWithState, OldParameter, FromType,
  FromHost, MetaTensor, WrapperTensor, SparseTensor, QuantizedTensor, NestedTensor,
  StorageFromBytes, ListedStorage, TorchDevice, TorchLayout, FirstArgument,
};
// clang-format on

/// The classes that a dict's note can name.
inline bool is_noted_dict_class(std::string_view name) {
  return name == "collections.OrderedDict" || name == "collections.Counter";
}

/// One of torch's classes of storage, such as `torch.FloatStorage`.
struct StorageClass {
  std::string_view stem;
  DType dtype;
  std::string_view quantized{};  ///< The name of the quantized dtype that it holds.
  bool packed = false;           ///< Whether a byte holds several elements.
};

inline constexpr std::array<StorageClass, 18> storage_classes{{
    {"Float", DType::Float32},
    {"BFloat16", DType::BFloat16},
    {"Half", DType::Float16},
    {"Long", DType::Int64},
    {"Double", DType::Float64},
    {"Int", DType::Int32},
    {"Short", DType::Int16},
    {"Char", DType::Int8},
    {"Byte", DType::UInt8},
    {"Bool", DType::Bool},
    {"ComplexFloat", DType::Complex64},
    {"ComplexDouble", DType::Complex128},
    {"Untyped", DType::UInt8},
    {"QInt8", DType::Int8, "qint8"},
    {"QInt32", DType::Int32, "qint32"},
    {"QUInt8", DType::UInt8, "quint8"},
    {"QUInt4x2", DType::UInt8, "quint4x2", true},
    {"QUInt2x4", DType::UInt8, "quint2x4", true},
}};

/// Only TorchScript names a class for these. torch itself has none, so no writer may use them.
inline constexpr std::array<StorageClass, 8> script_storage_classes{{
    {"UInt16", DType::UInt16},
    {"UInt32", DType::UInt32},
    {"UInt64", DType::UInt64},
    {"Float8_e4m3fn", DType::Float8E4M3FN},
    {"Float8_e5m2", DType::Float8E5M2},
    {"Float8_e4m3fnuz", DType::Float8E4M3FNUZ},
    {"Float8_e5m2fnuz", DType::Float8E5M2FNUZ},
    {"Float8_e8m0fnu", DType::Float8E8M0FNU},
}};

/// The class for a name such as `torch.cuda.FloatStorage`, which ends in `suffix`; or null.
inline const StorageClass* find_storage_class(std::string_view name, std::string_view suffix) {
  if (!name.starts_with("torch.") || !name.ends_with(suffix)) return nullptr;
  name = name.substr(6, name.size() - 6 - suffix.size());
  for (const std::string_view module : {"cuda.", "storage.", "_"}) {
    if (name.starts_with(module)) name.remove_prefix(module.size());
  }
  for (const StorageClass& storage : storage_classes) {
    if (storage.stem == name) return &storage;
  }
  for (const StorageClass& storage : script_storage_classes) {
    if (storage.stem == name) return &storage;
  }
  return nullptr;
}

/// `name` is a module and a name in it, joined by a dot.
inline Known find_known(std::string_view name) {
  using enum Known;
  static constexpr auto table = std::to_array<std::pair<std::string_view, Known>>({
      {"builtins.dict", Dict},
      {"collections.OrderedDict", Dict},
      {"collections.Counter", Dict},
      {"collections.defaultdict", DefaultDict},
      {"builtins.list", List},
      {"collections.deque", Deque},
      {"builtins.tuple", Tuple},
      {"torch.Size", Tuple},
      {"builtins.set", Set},
      {"builtins.frozenset", FrozenSet},
      {"builtins.bytes", Bytes},
      {"builtins.bytearray", Bytes},
      {"_codecs.encode", Encode},
      {"builtins.complex", Complex},
      {"builtins.slice", Slice},
      {"builtins.Ellipsis", Ellipsis},
      {"copyreg._reconstructor", Reconstructor},
      {"copyreg.__newobj__", NewObject},
      {"builtins.getattr", GetAttribute},
      {"builtins.eval", Eval},
      {"paddle.framework.io_utils._reconstruct_dense_tensor_data", PaddleTensor},
      {"numpy.core.multiarray._reconstruct", NumpyArray},
      {"numpy._core.multiarray._reconstruct", NumpyArray},
      {"numpy.core._multiarray_umath._reconstruct", NumpyArray},
      {"numpy.core._internal._reconstruct", NumpyArray},
      {"numpy.core.numeric._frombuffer", NumpyFromBuffer},
      {"numpy._core.numeric._frombuffer", NumpyFromBuffer},
      {"numpy.core.multiarray.scalar", NumpyScalar},
      {"numpy._core.multiarray.scalar", NumpyScalar},
      {"numpy.core._multiarray_umath.scalar", NumpyScalar},
      {"numpy.dtype", NumpyDtype},
      {"jax._src.array._reconstruct_array", JaxArray},
      {"dill._dill._create_array", DillArray},
      {"dill.dill._create_array", DillArray},
      {"numpy.ma.core._mareconstruct", MaskedArray},
      {"array._array_reconstructor", PythonArray},
      {"dill._dill._load_type", BuiltinByName},
      {"dill.dill._load_type", BuiltinByName},
      {"cloudpickle.cloudpickle._builtin_type", BuiltinByName},
      {"dill._dill._eval_repr", Repr},
      {"dill.dill._eval_repr", Repr},
      {"types.MappingProxyType", Dict},
      {"cloudpickle.cloudpickle._make_dict_keys", FirstArgument},
      {"cloudpickle.cloudpickle._make_dict_values", FirstArgument},
      {"cloudpickle.cloudpickle._make_dict_items", FirstArgument},
      {"statekit._pickling.tensor", OwnTensor},
      {"statekit._pickling.storage", OwnStorage},
      {"statekit._pickling.value", OwnValue},
      {"statekit._pickling.blank", OwnBlank},
      {"statekit.Record", OwnRecord},
      {"statekit.EnumMember", OwnMember},
      {"statekit.DType", OwnDType},
      {"torch._utils._rebuild_tensor", Tensor},
      {"torch._utils._rebuild_tensor_v2", Tensor},
      {"torch._utils._rebuild_tensor_v3", TensorWithDtype},
      {"torch._utils._rebuild_parameter", Parameter},
      {"torch._utils._rebuild_parameter_with_state", ParameterWithState},
      {"torch._utils._rebuild_parameter_v2", ParameterWithState},
      {"torch.nn.parameter.Parameter", OldParameter},
      {"torch.autograd.variable.Variable", OldParameter},
      {"torch.Tensor", OldParameter},
      {"torch._tensor._rebuild_from_type", FromType},
      {"torch.tensor._rebuild_from_type", FromType},
      {"torch._tensor._rebuild_from_type_v2", FromType},
      {"torch._utils._rebuild_device_tensor_from_cpu_tensor", FromHost},
      {"torch._utils._rebuild_device_tensor_from_numpy", FromHost},
      {"torch._utils._rebuild_xla_tensor", FromHost},
      {"torch._utils._rebuild_meta_tensor_no_storage", MetaTensor},
      {"torch._utils._rebuild_wrapper_subclass", WrapperTensor},
      {"torch._utils._rebuild_sparse_tensor", SparseTensor},
      {"torch._utils._rebuild_sparse_csr_tensor", SparseTensor},
      {"torch._utils._rebuild_qtensor", QuantizedTensor},
      {"torch._utils._rebuild_nested_tensor", NestedTensor},
      {"torch.storage._load_from_bytes", StorageFromBytes},
      {"torch.device", TorchDevice},
      {"torch.serialization._get_layout", TorchLayout},
      {"torch.jit._pickle.build_intlist", FirstArgument},
      {"torch.jit._pickle.build_doublelist", FirstArgument},
      {"torch.jit._pickle.build_boollist", FirstArgument},
      {"torch.jit._pickle.build_tensorlist", FirstArgument},
      {"torch.jit._pickle.restore_type_tag", FirstArgument},
  });
  for (const auto& [spelling, known] : table) {
    if (spelling == name) return known;
  }
  // Other libraries have had their own copies of joblib.
  if (name.ends_with("joblib.numpy_pickle.NumpyArrayWrapper")) return JoblibArray;
  if (name.ends_with("joblib.numpy_pickle.NDArrayWrapper") ||
      name.ends_with("joblib.numpy_pickle.ZNDArrayWrapper")) {
    return JoblibFile;
  }
  if (find_storage_class(name, "Storage") != nullptr) return ListedStorage;
  return find_storage_class(name, "Tensor") != nullptr ? OldTensor : Unknown;
}

/// The module of a type that dill and cloudpickle ask for by its name alone; or empty.
inline std::string_view module_of_builtin(std::string_view name) {
  if (name == "SimpleNamespace" || name == "MappingProxyType") return "types";
  for (const std::string_view type : {"dict", "list", "tuple", "set", "frozenset", "bytes",
                                      "bytearray", "complex", "slice", "range"}) {
    if (name == type) return "builtins";
  }
  return {};
}

}  // namespace statekit::formats::detail::pickle
