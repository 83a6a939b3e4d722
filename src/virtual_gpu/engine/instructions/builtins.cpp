// The functions that the driver supplies to device code: `vprintf`, `__assertfail`, `malloc` and `free`.
#include <cstdio>
#include <cstring>

#include "virtual_gpu/engine/execution/access.h"
#include "virtual_gpu/engine/execution/block.h"
#include "virtual_gpu/engine/heap.h"
#include "virtual_gpu/engine/instructions/families.h"

namespace cuwhy::engine {
namespace {

// One thread's view of memory, for the strings and arguments that it points to.
class Reader {
 public:
  Reader(Block& block, const Op& op, u32 lane) : block_(block), op_(op), lane_(lane) {}

  u64 input(u32 number) const { return block_.registers.value(op_.input(number), lane_); }

  u64 read(u64 address, u32 size) const {
    const u8* bytes = block_.memory.readable(address, size, lane_);
    if (bytes == nullptr) {
      Fault fault = block_.fault_at(op_, Fault::Kind::BadAddress, lane_);
      fault.address = address;
      fault.size = size;
      throw fault;
    }
    block_.dead_reads.use(block_, op_, bytes, size);
    u64 value = 0;
    std::memcpy(&value, bytes, size);
    return value;
  }

  std::string text(u64 address, size_t longest = kLongestText) const {
    if (address == 0) return "(null)";
    std::string result;
    while (result.size() < longest) {
      const auto letter = static_cast<char>(read(address + result.size(), 1));
      if (letter == '\0') break;
      result += letter;
    }
    return result;
  }

  static constexpr size_t kLongestText = 1 << 16;

 private:
  Block& block_;
  const Op& op_;
  u32 lane_;
};

// The host's printf only ever sees a conversion that was put together here, from parts known to be safe.
class Formatter {
 public:
  explicit Formatter(const Reader& reader)
      : reader_(reader), format_(reader.text(reader.input(0))), next_(reader.input(1)) {}

  std::string format() {
    while (at_ < format_.size()) {
      if (format_[at_] == '%') {
        conversion();
      } else {
        output_ += format_[at_++];
      }
    }
    return output_;
  }

  u32 arguments_used() const { return used_; }

 private:
  u64 argument(u32 size) {
    ++used_;
    next_ = round_up(next_, size) + size;
    return reader_.read(next_ - size, size);
  }

  std::string take(const char* letters) {
    const size_t start =
        std::exchange(at_, std::min(format_.find_first_not_of(letters, at_), format_.size()));
    return format_.substr(start, at_ - start);
  }

  int number() {
    constexpr i64 kWidest = 4096;
    const i64 value = take("*").empty() ? std::strtoll(take("0123456789").c_str(), nullptr, 10)
                                        : static_cast<i32>(argument(4));
    return static_cast<int>(std::clamp(value, -kWidest, kWidest));
  }

  template <class Value>
  void append(const std::string& conversion, int width, int precision, Value value) {
    std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), width, precision, value), 0),
                     '\0');
    std::snprintf(text.data(), text.size() + 1, conversion.c_str(), width, precision, value);
    output_ += text;
  }

  void conversion() {
    const size_t start = at_++;
    const std::string head = "%" + take("-+ #0") + "*.*";
    const int width = number();
    const int precision = take(".").empty() ? -1 : number();
    const std::string size = take("hlLzjt");
    const char letter = at_ < format_.size() ? format_[at_++] : '?';
    const auto is_one_of = [letter](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (letter == '%') {
      output_ += '%';
    } else if (is_one_of("diouxX") && !size.empty() && size[0] != 'h') {
      append(head + "ll" + letter, width, precision, static_cast<long long>(argument(8)));
    } else if (is_one_of("diouxXc")) {
      append(head + (size == "h" || size == "hh" ? size : "") + letter, width, precision,
             static_cast<int>(argument(4)));
    } else if (is_one_of("eEfFgGaA")) {
      append(head + letter, width, precision, std::bit_cast<double>(argument(8)));
    } else if (letter == 's') {
      append(head + letter, width, precision,
             reader_.text(argument(8), precision < 0 ? Reader::kLongestText : precision).c_str());
    } else if (letter == 'p') {
      append("%#*.*llx", width, precision, static_cast<long long>(argument(8)));
    } else {
      output_ += format_.substr(start, at_ - start);
    }
  }

  const Reader& reader_;
  std::string format_;
  u64 next_;
  size_t at_ = 0;
  u32 used_ = 0;
  std::string output_;
};

// Inputs: the format and the arguments' address. Returns how many arguments it used.
void print(Block& block, const Op& op) {
  block.active().for_each([&](u32 lane) {
    const Reader reader(block, op, lane);
    Formatter formatter(reader);
    const std::string text = formatter.format();
    if (block.config().print) block.config().print(text);
    block.registers.write_lane(op.output(), lane, formatter.arguments_used());
  });
}

Heap& heap_of(const Block& block, const Op& op) {
  if (block.memory.heap == nullptr) stop_at_unsupported(block, op, 0, "`malloc` or `free` outside a launch");
  return *block.memory.heap;
}

void allocate(Block& block, const Op& op) {
  const LaunchConfig& config = block.config();
  block.active().for_each([&](u32 lane) {
    const u64 size = block.registers.value(op.input(0), lane);
    block.registers.write_lane(op.output(), lane,
                               heap_of(block, op).allocate(*config.memory, config.device, size));
  });
}

void release(Block& block, const Op& op) {
  block.active().for_each([&](u32 lane) {
    const u64 address = block.registers.value(op.input(0), lane);
    if (address == 0 || heap_of(block, op).free(address)) return;
    Fault fault = block.fault_at(op, Fault::Kind::BadFree, lane);
    fault.address = address;
    throw fault;
  });
  block.memory.forget_allocations();
}

// Inputs: the condition's text, the file and the line.
void fail_assertion(Block& block, const Op& op) {
  const u32 lane = block.active().first_lane();
  const Reader reader(block, op, lane);
  Fault fault = block.fault_at(op, Fault::Kind::Assert, lane);
  fault.threads = block.active().mask.count();
  fault.text = reader.text(reader.input(0));
  fault.file = reader.text(reader.input(1));
  fault.line = reader.input(2);
  throw fault;
}

}  // namespace

bool lower_builtin_call(Builder& builder, std::string_view name, const std::vector<u32>& arguments,
                        const std::vector<u32>& results) {
  const auto place = [&](u32 array) { return Address{builder.local_array_address(array), 0, Space::Param}; };
  const auto argument = [&](size_t number, Type type) {
    require(number < arguments.size());
    return emit_load(builder, place(arguments[number]), type)[0];
  };
  if (name == "__assertfail") {
    builder.emit(fail_assertion, {},
                 {argument(0, Type::U64), argument(1, Type::U64), argument(2, Type::U32)});
    builder.end_block(BasicBlock::End::Exit);
  } else if (name == "vprintf") {
    const Slot used = builder.temporary(Type::U32);
    builder.emit(print, {used}, {argument(0, Type::U64), argument(1, Type::U64)});
    if (!results.empty()) emit_store(builder, place(results[0]), Type::U32, {used});
  } else if (name == "malloc" && !results.empty()) {
    const Slot address = builder.temporary(Type::U64);
    builder.emit(allocate, {address}, {argument(0, Type::U64)});
    emit_store(builder, place(results[0]), Type::U64, {address});
  } else if (name == "free") {
    builder.emit(release, {}, {argument(0, Type::U64)});
  } else if (name == "cudaGraphSetConditional") {
    // The handle is the address of the condition's value.
    emit_store(builder, {argument(0, Type::U64), 0, Space::Global}, Type::U32, {argument(1, Type::U32)});
  } else {
    return lower_runtime_call(builder, name, arguments, results);
  }
  return true;
}

}  // namespace cuwhy::engine
