// blocks.hpp: ggml's quantized types, which keep a row's elements in blocks that share scales.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "statekit/tensor/quantized/block_decoders.hpp"
#include "statekit/tensor/quantized/float_writer.hpp"

namespace statekit::detail::ggml {

/// Blocks of `size` bytes in a row, and the room for their floats.
struct BlockRun {
  const std::byte* block;
  std::size_t size;
  std::size_t elements;
  std::span<float> out;
};

#ifdef __x86_64__
template <auto Decode>
[[STATEKIT_VECTORS]] void decode_by_avx2(BlockRun run) {
  for (std::size_t at = 0; at < run.out.size(); at += run.elements, run.block += run.size) {
    Decode(CodeScaler{.uses_avx2 = true}, run.block, &run.out[at]);
  }
}
#endif

template <auto Decode>
void decode(BlockRun run) {
#ifdef __x86_64__
  if (cpu::has(cpu::Vectors)) return decode_by_avx2<Decode>(run);
#endif
  for (std::size_t at = 0; at < run.out.size(); at += run.elements, run.block += run.size) {
    Decode(CodeScaler{.uses_avx2 = false}, run.block, &run.out[at]);
  }
}

struct BlockType {
  /// A number of several bytes in a block, which has the byte order of the machine that made it.
  struct Word {
    std::uint8_t start = 0;
    std::uint8_t size = 0;
  };

  std::uint32_t number;
  std::string_view name;
  std::size_t elements;
  std::size_t bytes;
  void (*decode)(BlockRun) = nullptr;  ///< Null if statekit cannot.
  std::array<Word, 3> words{};
};

inline constexpr auto block_types = std::to_array<BlockType>({
    {2, "Q4_0", 32, 18, &decode<decode_q4_0>, {{{0, 2}}}},
    {3, "Q4_1", 32, 20, &decode<decode_q4_1>, {{{0, 2}, {2, 2}}}},
    {6, "Q5_0", 32, 22, &decode<decode_q5_0>, {{{0, 2}, {2, 4}}}},
    {7, "Q5_1", 32, 24, &decode<decode_q5_1>, {{{0, 2}, {2, 2}, {4, 4}}}},
    {8, "Q8_0", 32, 34, &decode<decode_q8_0>, {{{0, 2}}}},
    {9, "Q8_1", 32, 36},
    {10, "Q2_K", 256, 84, &decode<decode_q2_k>, {{{80, 2}, {82, 2}}}},
    {11, "Q3_K", 256, 110, &decode<decode_q3_k>, {{{108, 2}}}},
    {12, "Q4_K", 256, 144, &decode<decode_q4_k>, {{{0, 2}, {2, 2}}}},
    {13, "Q5_K", 256, 176, &decode<decode_q5_k>, {{{0, 2}, {2, 2}}}},
    {14, "Q6_K", 256, 210, &decode<decode_q6_k>, {{{208, 2}}}},
    {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98},
    {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18, &decode<decode_iq4_nl>, {{{0, 2}}}},
    {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136, &decode<decode_iq4_xs>, {{{0, 2}, {2, 2}}}},
    {29, "IQ1_M", 256, 56},
    {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},
    {39, "MXFP4", 32, 17, &decode<decode_mxfp4>},
    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},
});

/// Null if there is no such type.
inline const BlockType* find_block_type(std::uint32_t number) {
  for (const BlockType& type : block_types) {
    if (type.number == number) return &type;
  }
  return nullptr;
}

/// It is an error if statekit cannot dequantize the type.
inline const BlockType& decodable_type(std::string_view name) {
  std::string names;
  for (const BlockType& type : block_types) {
    if (type.decode == nullptr) continue;
    if (type.name == name) return type;
    names.append(names.empty() ? "" : ", ").append(type.name);
  }
  refuse_tensor(concat("cannot dequantize the GGUF type ", printable(name, 40)),
                concat("without dtype it loads as its blocks. These can be dequantized: ", names));
}

/// The shape of the bytes that hold a tensor of `shape`: its rows, each as its blocks.
inline Shape shape_of_blocks(const BlockType& type, Shape shape) {
  checked_nbytes(shape, sizeof(double));
  const auto elements = static_cast<std::int64_t>(type.elements);
  if (shape.empty() || shape.back() % elements != 0) {
    refuse_tensor(concat("expected rows of whole blocks of ", elements, " for ", type.name,
                         ", found the shape ", to_text(shape)));
  }
  shape.back() = shape.back() / elements * static_cast<std::int64_t>(type.bytes);
  return shape;
}

/// `blocks` has all the bytes of `shape_of_blocks`.
inline Tensor dequantize(const BlockType& type, const std::byte* blocks, bool big_endian,
                         const Shape& shape, DType dtype) {
  return tensor_of_floats(dtype, shape, [&](std::size_t first, std::size_t count, float* out) {
    const std::byte* block = blocks + first / type.elements * type.bytes;
    if (!big_endian) return type.decode({block, type.bytes, type.elements, {out, count}});
    std::array<std::byte, 256> swapped;
    for (const float* end = out + count; out != end; out += type.elements, block += type.bytes) {
      std::memcpy(swapped.data(), block, type.bytes);
      for (const auto [start, size] : type.words)
        std::reverse_copy(block + start, block + start + size, &swapped[start]);
      type.decode({swapped.data(), type.bytes, type.elements, {out, type.elements}});
    }
  });
}

}  // namespace statekit::detail::ggml
