// list_weights.cpp: opens a dict of tensors that Python saved, with no Python.
//
// Usage: list_weights FILE.sk [BYTES]    With BYTES, also writes all the tensors' bytes there.
#include <exception>
#include <fstream>
#include <iostream>
#include <map>
#include <string>

#include <statekit/statekit.hpp>

namespace sk = statekit;

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: list_weights FILE.sk [BYTES]");
  const auto weights = sk::load<std::map<std::string, sk::Tensor>>(argv[1]);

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
