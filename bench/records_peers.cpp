// records_peers.cpp: the positional codec, protobuf, msgpack-cxx and cereal on the records.
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <msgpack.hpp>

#include "cereal_codec.hpp"
#include "harness.hpp"
#include "positional_codec.hpp"
#include "protobuf_codec.hpp"
#include "records.hpp"
#include "records.pb.h"

namespace bench {
namespace {

struct MsgpackProperties : Properties {
  MSGPACK_DEFINE_ARRAY(shape, device, dtype, device_id)
};

struct MsgpackParameter {
  std::string name;
  bool requires_grad = true;
  bool layerwise_parallel = false;
  MsgpackProperties properties;

  friend bool operator==(const MsgpackParameter&, const MsgpackParameter&) = default;
  MSGPACK_DEFINE_ARRAY(name, requires_grad, layerwise_parallel, properties)
};

template <class T>
class MsgpackCodec {
 public:
  explicit MsgpackCodec(T state) : state_(std::move(state)) {}

  std::string_view encode() {
    buffer_.clear();
    msgpack::pack(buffer_, state_);
    return {buffer_.data(), buffer_.size()};
  }

  template <class Use>
  static void decode(std::string_view bytes, Use use) {
    use(msgpack::unpack(bytes.data(), bytes.size())->template as<T>());
  }

  [[nodiscard]] bool matches(const T& object) const { return object == state_; }

 private:
  T state_;
  msgpack::sbuffer buffer_;
};

proto::Properties to_message(const Properties& properties) {
  proto::Properties message;
  message.mutable_shape()->Add(properties.shape.begin(), properties.shape.end());
  message.set_device(static_cast<proto::Device>(properties.device));
  message.set_dtype(static_cast<proto::DType>(properties.dtype));
  message.set_device_id(properties.device_id);
  return message;
}

void measure_records(const std::string& workload, const std::vector<Parameter>& rows) {
  proto::Parameters message;
  std::vector<MsgpackParameter> packable;
  for (const Parameter& row : rows) {
    proto::Parameter& added = *message.add_rows();
    added.set_name(row.name);
    added.set_requires_grad(row.requires_grad);
    added.set_layerwise_parallel(row.layerwise_parallel);
    *added.mutable_properties() = to_message(row.properties);
    packable.push_back({row.name, row.requires_grad, row.layerwise_parallel, {row.properties}});
  }
  measure_codec<ProtobufCodec<proto::Parameters>>(workload, "protobuf", std::move(message));
  measure_codec<MsgpackCodec<decltype(packable)>>(workload, "msgpack-cxx", std::move(packable));
  measure_codec<CerealCodec<std::vector<Parameter>>>(workload, "cereal", rows);
  measure_codec<PositionalCodec<std::vector<Parameter>>>(workload, "positional", rows);
}

const bool entered = at_start([] {
  const Properties record = one_record();
  measure_codec<ProtobufCodec<proto::Properties>>("record", "protobuf", to_message(record));
  measure_codec<MsgpackCodec<MsgpackProperties>>("record", "msgpack-cxx",
                                                 MsgpackProperties{record});
  measure_codec<CerealCodec<Properties>>("record", "cereal", record);
  measure_codec<PositionalCodec<Properties>>("record", "positional", record);
  for (const Workload& workload : record_workloads) {
    measure_records(workload.name, many_records(workload));
  }
});

}  // namespace
}  // namespace bench
