// load_bert.cpp: opens a BERT checkpoint as nested structs, with one call and no Python.
//
//   hf download sentence-transformers/all-MiniLM-L6-v2 model.safetensors --local-dir .
//   load_bert model.safetensors
//
// The model's pytorch_model.bin works as well, and so does an index of shards.
#include <exception>
#include <iostream>
#include <optional>
#include <vector>

#include "statekit/formats.hpp"

namespace sk = statekit;

// The fields spell the checkpoint's keys, such as encoder.layer.3.attention.self.query.weight.
// NOLINTBEGIN(readability-identifier-naming)
struct Embedding {
  sk::Tensor weight;
};

struct Affine {
  sk::Tensor weight, bias;
};

struct Dense {
  Affine dense;
};

struct Output {
  Affine dense, LayerNorm;
};

struct Embeddings {
  Embedding word_embeddings, position_embeddings, token_type_embeddings;
  Affine LayerNorm;
  std::optional<sk::Tensor> position_ids;  // Only older checkpoints have it.
};
// NOLINTEND(readability-identifier-naming)

struct SelfAttention {
  Affine query, key, value;
};

struct Attention {
  SelfAttention self;
  Output output;
};

struct Layer {
  Attention attention;
  Dense intermediate;
  Output output;
};

struct Encoder {
  std::vector<Layer> layer;
};

struct Model {
  Embeddings embeddings;
  Encoder encoder;
  Dense pooler;
};

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: load_bert CHECKPOINT\n";
    return 2;
  }
  try {
    const auto model = sk::formats::load<Model>(argv[1]);
    std::cout << "layers: " << model.encoder.layer.size() << '\n'
              << "word embeddings: " << model.embeddings.word_embeddings.weight.shape() << '\n';
    for (const Layer& layer : model.encoder.layer) {
      std::cout << "query bias: " << layer.attention.self.query.bias << '\n';
    }
  } catch (const std::exception& error) {
    // A misspelt field ends here, with the keys that were missing and those that were left over.
    std::cerr << error.what() << '\n';
    return 1;
  }
}
