// model_files.hpp: GGUF and ONNX files, put together by hand.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace statekit::testing {

/// The bytes of the numbers, lowest first.
template <class Number>
std::string raw(std::initializer_list<Number> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(Number)};
}

/// Bytes that look random, and are the same everywhere.
inline std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::uint32_t state = 1;
  for (char& byte : bytes) byte = static_cast<char>((state = state * 1664525 + 1013904223) >> 24U);
  return bytes;
}

struct GgufFile {
  bool big_endian = false;
  std::uint32_t version = 3;
  std::size_t alignment = 32;
  std::vector<std::string> keys{};
  std::vector<std::string> tensors{};
  std::string data{};

  template <class Number>
  [[nodiscard]] std::string number(Number value) const {
    std::string bytes = raw({value});
    if (big_endian) std::reverse(bytes.begin(), bytes.end());
    return bytes;
  }

  [[nodiscard]] std::string text(std::string_view content) const {
    return number<std::uint64_t>(content.size()).append(content);
  }

  [[nodiscard]] std::string array(std::uint32_t type, std::uint64_t count,
                                  const std::string& elements) const {
    return number(type) + number(count) + elements;
  }

  GgufFile& key(std::string_view name, std::uint32_t type, const std::string& value) {
    keys.push_back(text(name) + number(type) + value);
    return *this;
  }

  /// Lists a tensor, whose dimensions are innermost first, and adds no data.
  GgufFile& entry(std::string_view name, const std::vector<std::uint64_t>& dims, std::uint32_t type,
                  std::uint64_t offset) {
    std::string info = text(name) + number(static_cast<std::uint32_t>(dims.size()));
    for (const std::uint64_t dim : dims) info += number(dim);
    tensors.push_back(info + number(type) + number(offset));
    return *this;
  }

  GgufFile& tensor(std::string_view name, const std::vector<std::uint64_t>& dims,
                   std::uint32_t type, const std::string& content) {
    data = padded(data);
    entry(name, dims, type, data.size());
    data += content;
    return *this;
  }

  GgufFile& split(std::uint16_t index, std::uint16_t count, std::int32_t tensor_count) {
    key("split.no", 2, number(index)).key("split.count", 2, number(count));
    return key("split.tensors.count", 5, number(tensor_count));
  }

  /// There is no padding after the last tensor, nor after the keys if there is no tensor.
  [[nodiscard]] std::string bytes() const {
    std::string head = "GGUF" + number(version) + number<std::uint64_t>(tensors.size()) +
                       number<std::uint64_t>(keys.size());
    for (const std::string& each : keys) head += each;
    for (const std::string& each : tensors) head += each;
    return tensors.empty() ? head : padded(head) + data;
  }

 private:
  [[nodiscard]] std::string padded(std::string content) const {
    return content.append((alignment - content.size() % alignment) % alignment, '\0');
  }
};

namespace onnx {

inline std::string varints(std::initializer_list<std::int64_t> numbers) {
  std::string bytes;
  for (const std::int64_t number : numbers) {
    auto rest = static_cast<std::uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
    bytes += static_cast<char>(rest);
  }
  return bytes;
}

inline std::string number(std::int64_t tag, std::int64_t value) {
  return varints({8 * tag, value});
}

inline std::string field(std::int64_t tag, std::string_view content) {
  return varints({8 * tag + 2, std::ssize(content)}).append(content);
}

inline std::string pair(std::int64_t tag, std::string_view key, std::string_view value) {
  return field(tag, field(1, key) + field(2, value));
}

/// A `TensorProto`. `data` is the fields that hold or locate its elements.
inline std::string tensor(std::string_view name, std::int64_t type,
                          std::initializer_list<std::int64_t> dims, const std::string& data) {
  return field(1, varints(dims)) + number(2, type) + field(8, name) + data;
}

/// A `TensorProto` of one float.
inline std::string scalar(std::string_view name, float value) {
  return tensor(name, 1, {}, field(9, raw({value})));
}

inline std::string external(std::string_view location, std::string_view offset = "0") {
  return pair(13, "location", location) + pair(13, "offset", offset) + number(14, 1);
}

inline std::string sparse(const std::string& values, const std::string& indices,
                          std::initializer_list<std::int64_t> dims) {
  return field(1, values) + field(2, indices) + field(3, varints(dims));
}

/// A `NodeProto` with one attribute, whose value is these fields.
inline std::string node(std::string_view op_type, std::string_view name, std::string_view attribute,
                        const std::string& value) {
  return field(2, "out") + field(3, name) + field(4, op_type) +
         field(5, field(1, attribute) + value);
}

inline std::string constant(std::string_view attribute, const std::string& value) {
  return node("Constant", "", attribute, value);
}

inline std::string model(const std::string& graph) {
  return number(1, 10) + field(7, graph) + field(8, number(2, 21));
}

}  // namespace onnx
}  // namespace statekit::testing
