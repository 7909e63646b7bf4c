// opcodes.hpp: the instructions of pickle protocols 0 to 5, under their names in pickletools.
#pragma once

#include <cstdint>

namespace statekit::formats::detail::pickle {

inline constexpr unsigned newest_protocol = 5;

/// statekit's writer tags an object by remembering it this many times in a row, which no other
/// pickler does, and which means nothing to any other unpickler.
inline constexpr unsigned puts_of_a_tag = 3;

// clang-format off
enum class Op : std::uint8_t {
  // Protocols 0 and 1.
  Mark = '(', Stop = '.', Pop = '0', PopMark = '1', Dup = '2',
  None = 'N', Float = 'F', BinFloat = 'G',
  Int = 'I', BinInt = 'J', BinInt1 = 'K', BinInt2 = 'M', Long = 'L',
  String = 'S', BinString = 'T', ShortBinString = 'U', Unicode = 'V', BinUnicode = 'X',
  List = 'l', EmptyList = ']', Append = 'a', Appends = 'e',
  Tuple = 't', EmptyTuple = ')',
  Dict = 'd', EmptyDict = '}', SetItem = 's', SetItems = 'u',
  Get = 'g', BinGet = 'h', LongBinGet = 'j', Put = 'p', BinPut = 'q', LongBinPut = 'r',
  Global = 'c', Reduce = 'R', Build = 'b', Inst = 'i', Obj = 'o', PersId = 'P', BinPersId = 'Q',
  // Protocol 2.
  Proto = 0x80, NewObj, Ext1, Ext2, Ext4, Tuple1, Tuple2, Tuple3, NewTrue, NewFalse, Long1, Long4,
  // Protocol 3.
  BinBytes = 'B', ShortBinBytes = 'C',
  // Protocol 4.
  ShortBinUnicode = 0x8C, BinUnicode8, BinBytes8, EmptySet, AddItems, FrozenSet, NewObjEx,
  StackGlobal, Memoize, Frame,
  // Protocol 5.
  ByteArray8, NextBuffer, ReadOnlyBuffer,
};
// clang-format on

}  // namespace statekit::formats::detail::pickle
