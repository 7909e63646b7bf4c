// embed_sentence.cpp: loads a BERT model into structs and runs it with Eigen, with no Python.
//
//   hf download sentence-transformers/all-MiniLM-L6-v2 config.json model.safetensors --local-dir .
//   embed_sentence config.json model.safetensors 101 7592 2088 102
//
// It prints the embedding of the sentence with those token ids, here "hello world". The model's
// pytorch_model.bin works as well, and so does an index of shards.
#include <cmath>
#include <cstddef>
#include <exception>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <Eigen/Core>

#include "statekit/adapters/eigen.hpp"
#include "statekit/formats.hpp"

namespace sk = statekit;

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::RowVectorXf;

// The keys of config.json that the computation needs. The others are ignored.
struct Config {
  int hidden_size = 0;
  int num_attention_heads = 0;
  std::size_t num_hidden_layers = 0;
  float layer_norm_eps = 1e-12F;
  std::string hidden_act = "gelu";
  std::string position_embedding_type = "absolute";
};

template <>
struct statekit::describe<Config> {
  static void validate(const Config& config) {
    if (config.num_attention_heads < 1 || config.hidden_size % config.num_attention_heads != 0) {
      throw std::invalid_argument("expected a num_attention_heads that divides hidden_size");
    }
    if (config.hidden_act != "gelu" || config.position_embedding_type != "absolute") {
      throw std::invalid_argument("expected a model with gelu and absolute positions");
    }
  }
};

// The fields spell the checkpoint's keys, such as encoder.layer.3.attention.self.query.weight.
// Activations have a row for each token.
struct Linear {
  Matrix weight;
  Row bias;

  Matrix operator()(const Matrix& input) const {
    return (input * weight.transpose()).rowwise() + bias;
  }
};

struct Norm {
  Row weight, bias;

  Matrix operator()(Matrix input, const Config& config) const {
    for (auto row : input.rowwise()) {
      row.array() -= row.mean();
      row /= std::sqrt(row.squaredNorm() / static_cast<float>(row.size()) + config.layer_norm_eps);
      row = row.cwiseProduct(weight) + bias;
    }
    return input;
  }
};

struct Table {
  Matrix weight;

  Row operator[](Eigen::Index index) const {
    if (index < 0 || index >= weight.rows()) {
      throw std::out_of_range("expected a token id or a position below " +
                              std::to_string(weight.rows()) + ", found " + std::to_string(index));
    }
    return weight.row(index);
  }
};

struct Embeddings {
  Table word_embeddings, position_embeddings, token_type_embeddings;
  Norm LayerNorm;
  std::optional<sk::Tensor> position_ids;  // Only older checkpoints have it.
};

struct SelfAttention {
  Linear query, key, value;

  Matrix operator()(const Matrix& input, const Config& config) const {
    const Matrix queries = query(input);
    const Matrix keys = key(input);
    Matrix values = value(input);
    const int width = config.hidden_size / config.num_attention_heads;
    for (int head = 0; head < config.hidden_size; head += width) {
      Matrix scores = queries.middleCols(head, width) * keys.middleCols(head, width).transpose();
      for (auto row : scores.rowwise()) {
        row = ((row.array() - row.maxCoeff()) / std::sqrt(static_cast<float>(width))).exp();
        row /= row.sum();
      }
      values.middleCols(head, width) = scores * values.middleCols(head, width);
    }
    return values;
  }
};

struct Output {
  Linear dense;
  Norm LayerNorm;

  Matrix operator()(const Matrix& input, const Matrix& residual, const Config& config) const {
    return LayerNorm(dense(input) + residual, config);
  }
};

struct Attention {
  SelfAttention self;
  Output output;
};

struct Dense {
  Linear dense;
};

struct Layer {
  Attention attention;
  Dense intermediate;
  Output output;

  Matrix operator()(const Matrix& input, const Config& config) const {
    const Matrix attended = attention.output(attention.self(input, config), input, config);
    const auto gelu = [](float x) { return x * (1 + std::erf(x / std::sqrt(2.0F))) / 2; };
    return output(intermediate.dense(attended).unaryExpr(gelu), attended, config);
  }
};

struct Encoder {
  std::vector<Layer> layer;
};

struct Model {
  Embeddings embeddings;
  Encoder encoder;
  Dense pooler;
};

/// The mean of the tokens' last states, at length 1.
Row embed(const Model& model, const Config& config, const std::vector<int>& tokens) {
  const Embeddings& tables = model.embeddings;
  if (model.encoder.layer.size() != config.num_hidden_layers ||
      tables.word_embeddings.weight.cols() != config.hidden_size) {
    throw std::invalid_argument("the config and the weights are not those of one model");
  }
  Matrix states(std::ssize(tokens), config.hidden_size);
  for (Eigen::Index at = 0; const int token : tokens) {
    states.row(at) = tables.word_embeddings[token] + tables.position_embeddings[at] +
                     tables.token_type_embeddings[0];
    ++at;
  }
  states = tables.LayerNorm(states, config);
  for (const Layer& layer : model.encoder.layer) states = layer(states, config);
  return states.colwise().mean().normalized();
}

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: embed_sentence CONFIG WEIGHTS TOKEN_ID...\n";
    return 2;
  }
  try {
    const auto config = sk::formats::load<Config>(argv[1]);
    const auto model = sk::formats::load<Model>(argv[2]);
    std::vector<int> tokens;
    for (int at = 3; at < argc; ++at) tokens.push_back(std::stoi(argv[at]));
    for (const float number : embed(model, config, tokens)) std::cout << number << '\n';
  } catch (const std::exception& error) {
    // A misspelt field ends here, with the keys that were missing and those that were left over.
    std::cerr << error.what() << '\n';
    return 1;
  }
}
