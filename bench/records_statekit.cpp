// records_statekit.cpp: statekit on `record` and `records`, also read by a struct that has changed.
#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness.hpp"
#include "records.hpp"
#include "statekit_codec.hpp"

namespace sk = statekit;

namespace saved {

struct Parameter {
  std::string name;
  bool requires_grad = true;
  bool layerwise_parallel = false;
  sk::TensorProperties properties;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

}  // namespace saved

namespace changed {

/// One field is gone, one is new, and the rest are in another order.
struct Parameter {
  sk::TensorProperties properties;
  std::string name;
  float scale = 1;
  bool requires_grad = true;
};

}  // namespace changed

namespace {

sk::TensorProperties convert(const bench::Properties& plain) {
  return {plain.shape, static_cast<sk::Device>(plain.device), static_cast<sk::DType>(plain.dtype),
          plain.device_id};
}

void measure_changed(const std::string& workload, const std::vector<saved::Parameter>& rows) {
  using Rows = std::vector<changed::Parameter>;
  const std::string name = workload + "/decode into a changed struct/";
  const sk::Bytes bytes = sk::encode(rows);
  const auto same = [](const saved::Parameter& row, const changed::Parameter& read) {
    return read.name == row.name && read.properties == row.properties && read.scale == 1 &&
           read.requires_grad == row.requires_grad;
  };
  bench::require(std::ranges::equal(rows, sk::decode<Rows>(bytes), same), name);
  bench::measure(name + "statekit", bytes.size(), [=] {
    const Rows read = sk::decode<Rows>(bytes);
    benchmark::DoNotOptimize(&read);
  });
  bench::measure(name + "unchanged", bytes.size(), [=] {
    const auto read = sk::decode<std::vector<saved::Parameter>>(bytes);
    benchmark::DoNotOptimize(&read);
  });
}

const bool entered = bench::at_start([] {
  bench::measure_codec<bench::StatekitCodec<sk::TensorProperties>>("record", "statekit",
                                                                   convert(bench::one_record()));
  for (const bench::Workload& workload : bench::record_workloads) {
    std::vector<saved::Parameter> rows;
    for (const bench::Parameter& row : bench::many_records(workload)) {
      rows.push_back(
          {row.name, row.requires_grad, row.layerwise_parallel, convert(row.properties)});
    }
    measure_changed(workload.name, rows);
    bench::measure_codec<bench::StatekitCodec<decltype(rows)>>(workload.name, "statekit",
                                                               std::move(rows));
  }
});

}  // namespace
