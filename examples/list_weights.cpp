// list_weights.cpp: opens a dict of tensors that Python saved, with no Python.
//
// Usage: list_weights CHECKPOINT [BYTES [PART]]
//
// With BYTES, it also writes all the tensors' bytes there. With PART, such as "model", it reads
// only that part of a training checkpoint, which may be the folder that many ranks have saved.
#include <exception>
#include <fstream>
#include <iostream>
#include <map>
#include <string>

#include <statekit/formats.hpp>

namespace sk = statekit;

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: list_weights CHECKPOINT [BYTES [PART]]");
  const sk::formats::Checkpoint checkpoint = sk::formats::open(argv[1]);
  const auto weights = checkpoint.load<std::map<std::string, sk::Tensor>>(argc > 3 ? argv[3] : "");

  std::ofstream out;
  out.exceptions(std::ios::failbit | std::ios::badbit);
  if (argc > 2) out.open(argv[2], std::ios::binary);
  for (const auto& [name, tensor] : weights) {
    std::cout << name << ' ' << tensor.dtype() << ' ' << tensor.shape() << '\n';
    if (!out.is_open()) continue;
    const sk::Tensor packed = tensor.contiguous();
    out.write(reinterpret_cast<const char*>(packed.bytes().data()),
              static_cast<std::streamsize>(packed.nbytes()));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
