// protobuf_codec.hpp: protobuf as a contestant of `measure_codec`.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/util/message_differencer.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bench {

/// Starts from a message that is built already, and ends with one: no struct is copied. The arena
/// starts in a block that is reused, of the size that the message takes.
template <class Message>
class ProtobufCodec {
 public:
  explicit ProtobufCodec(Message state) : state_(std::move(state)) {
    google::protobuf::Arena arena;
    *google::protobuf::Arena::CreateMessage<Message>(&arena) = state_;
    block_.resize(2 * arena.SpaceAllocated() + 1024);
  }

  std::string_view encode() {
    state_.SerializeToString(&buffer_);
    return buffer_;
  }

  template <class Use>
  void decode(std::string_view bytes, Use use) {
    google::protobuf::Arena arena(block_.data(), block_.size());
    auto* message = google::protobuf::Arena::CreateMessage<Message>(&arena);
    message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    use(*message);
  }

  [[nodiscard]] bool matches(const Message& message) const {
    return google::protobuf::util::MessageDifferencer::Equals(message, state_);
  }

 private:
  Message state_;
  std::string buffer_;
  std::vector<char> block_;
};

}  // namespace bench
