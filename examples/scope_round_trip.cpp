// scope_round_trip.cpp: a scope that C++ saves, Python edits and C++ loads again.
//
//   scope_round_trip save run.sk
//   python -c "import statekit; s = statekit.load('run.sk'); s.get_var('schedule').get().steps = 7;
//              statekit.save('run.sk', s)"
//   scope_round_trip show run.sk
#include <cstdint>
#include <exception>
#include <iostream>
#include <memory>
#include <string_view>
#include <vector>

#include <statekit/statekit.hpp>

namespace sk = statekit;

namespace {

using Parameter = std::shared_ptr<sk::ParamValue>;

enum class Decay : std::uint8_t { Constant, Cosine };

/// Python has no class for it, and sees a `statekit.Record`.
struct Schedule {
  Decay decay = Decay::Constant;
  std::int64_t steps = 0;
  std::vector<Parameter> trained;
};

void save(const char* path) {
  const sk::Tensor table = sk::Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2});
  const auto embedding = std::make_shared<sk::ParamValue>("embedding", table);

  const auto model = std::make_shared<sk::Scope>();
  model->create_var("embedding")->set(embedding);
  model->create_var("head")->set(table.transpose(0, 1));
  model->create_var("config")->get_mutable<sk::Property>().set_float("dropout", 0.5F);

  sk::Scope run(model);
  run.create_var("schedule")->set(Schedule{Decay::Cosine, 100, {embedding}});
  sk::save(path, run);
}

void show(const char* path) {
  const auto run = sk::load<sk::Scope>(path);
  const auto& schedule = run.get_var("schedule")->get<Schedule>();
  const auto& embedding = run.get_var("embedding")->get<Parameter>();
  const auto& head = run.get_var("head")->get<sk::Tensor>();
  const bool tied = head.shares_storage(embedding->value().value_or(sk::Tensor()));
  std::cout << std::boolalpha << sk::enum_name(schedule.decay) << " over " << schedule.steps
            << " steps\n"
            << run.get_var("config")->get<sk::Property>() << '\n'
            << "trains " << embedding->name() << ": " << (schedule.trained.at(0) == embedding)
            << '\n'
            << "head " << sk::repr(head.to_vector<float>()) << " is tied: " << tied << '\n';
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string_view command = count == 3 ? arguments[1] : "";
  if (command != "save" && command != "show") {
    std::cerr << "usage: scope_round_trip save|show FILE\n";
    return 2;
  }
  command == "save" ? save(arguments[2]) : show(arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
