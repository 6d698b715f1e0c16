// What a kernel calls in the emulator's runtime library. Plain types only cross this boundary,
// because kernels and the runtime may come from different compilers.
#pragma once

#include <cstdint>

#define EMU_API __attribute__((visibility("default")))

namespace emu {

enum class Pipe : uint8_t { kMte2, kMte1, kM, kFix, kV, kMte3 };
enum class Buffer : uint8_t { kL1, kL0A, kL0B, kL0C, kUb, kBiasTable, kOther };
enum class Element : uint8_t { kHalf, kBfloat16, kFloat, kInt8, kInt32 };

constexpr uint64_t BytesOf(Element type) {
  return type == Element::kInt8 ? 1 : type == Element::kHalf || type == Element::kBfloat16 ? 2 : 4;
}

constexpr uint64_t kBlockBytes = 32;
// A fractal has this many rows of one block each.
constexpr uint64_t kSide = 16;
constexpr uint64_t kFractalBytes = kSide * kBlockBytes;

// The kernel's source line that issued an instruction.
struct Site {
  const char* file;
  int line;

  static Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// A byte address in one of a core's buffers, and the end of the tensor that it points into.
struct Local {
  Buffer buffer;
  uint64_t offset;
  uint64_t end;
};

struct Flag {
  Pipe from;
  Pipe to;
  int32_t id;
};

struct SetFlag {
  Flag flag;
};

struct WaitFlag {
  Flag flag;
};

struct Barrier {
  Pipe pipe;
};

struct SetCrossCoreFlag {
  Pipe pipe;
  uint8_t mode, id;
};

// Strides are in bytes from here on, whatever unit the intrinsic takes.
struct CopyNd2Nz {
  Local dst;
  const void* src;
  uint64_t matrices, rows, row_bytes;
  uint64_t src_matrix_stride, src_row_stride;
  uint64_t dst_matrix_stride, dst_row_stride, dst_column_stride;
};

// Rows between global memory and L1 or UB. On the core's side they take up whole blocks.
struct CopyIn {
  Local dst;
  const void* src;
  uint64_t rows, row_bytes, dst_stride, src_stride;
};

struct CopyOut {
  void* dst;
  Local src;
  uint64_t rows, row_bytes, dst_stride, src_stride;
};

// From L1 to L0A or L0B: a grid of fractals, or of squares that are each transposed. A square of
// 8-bit elements is one fractal above another, and one of 32-bit elements is two side by side.
struct LoadFractals {
  struct Strides {
    uint64_t outer, inner, second_fractal;
  };

  Local dst, src;
  uint64_t outer, inner;
  Strides dst_strides, src_strides;
  uint8_t transposed_bytes;  // The elements' size, or 0 not to transpose.
};

// From L1 to the bias table, where each element has 32 bits.
struct LoadBias {
  Local dst, src;
  Element input;
  uint64_t count;
};

struct Mmad {
  enum class Order : uint8_t { kAlongK, kAlongPaddedK, kAlongM, kVector };

  Local c, a, b;
  Element input;
  uint32_t m, n, k;
  Order a_order;  // How A's fractals follow each other.
  bool accumulate;
  uint8_t unit_flag;
  bool biased = false;  // What it accumulates onto is `bias` in every row.
  Local bias{};
};

struct Fixpipe {
  void* dst;
  Local src;
  Element output;
  uint64_t rows, columns, dst_row_stride, src_column_stride;
  bool relu;
  uint8_t unit_flag;
  bool add = false;  // To what global memory holds. The runtime sets it, from `Registers`.
};

// An operand in UB: the steps from block to block within a repeat, and from repeat to repeat.
struct Strided {
  Local place;
  uint32_t block_stride = kBlockBytes, repeat_stride = 0;
};

struct Elementwise {
  enum class Kind : uint8_t { kAdd, kMul, kDiv, kAdds, kMuls, kAxpy, kExp, kCast, kCopy, kFill };

  Kind kind;
  Element dst_type, src_type;
  Strided dst, a, b;
  float scalar;
  uint32_t count, repeats;  // `count` elements in each repeat.
};

// Fills a block with each element, eight to a repeat.
struct Broadcast {
  Strided dst;
  Local src;
  uint32_t element_bytes, repeats;
};

// Transposes the matrix whose rows are 16 blocks of UB.
struct TransposeBlocks {
  uint32_t dst[kSide], src[kSide];
  uint32_t element_bytes, repeats, dst_stride, src_stride;
};

// What a kernel sets with one intrinsic for a later one.
struct Registers {
  void* tpipe = nullptr;
  uint32_t feature_map_rows[2] = {};  // Left, then right.
  uint16_t nz2nd_matrices = 0;
  struct {
    bool on = false;
    Element type{};
    Site site{};
  } atomic_add;
};

EMU_API void Issue(const SetFlag& operation, Site site);
EMU_API void Issue(const WaitFlag& operation, Site site);
EMU_API void Issue(const Barrier& operation, Site site);
EMU_API void Issue(const SetCrossCoreFlag& operation, Site site);
EMU_API void Issue(const CopyNd2Nz& operation, Site site);
EMU_API void Issue(const CopyIn& operation, Site site);
EMU_API void Issue(const CopyOut& operation, Site site);
EMU_API void Issue(const LoadFractals& operation, Site site);
EMU_API void Issue(const LoadBias& operation, Site site);
EMU_API void Issue(const Mmad& operation, Site site);
EMU_API void Issue(const Fixpipe& operation, Site site);
EMU_API void Issue(const Elementwise& operation, Site site);
EMU_API void Issue(const Broadcast& operation, Site site);
EMU_API void Issue(const TransposeBlocks& operation, Site site);

// Holds the kernel until every pipe of its core is idle.
EMU_API void DrainPipes();
// Holds the kernel until other cores have raised this flag. Its pipes go on meanwhile.
EMU_API void WaitCrossCoreFlag(uint8_t id, Site site);
// The scalar unit's own read of global memory.
EMU_API void ReadInput(void* value, const void* address, uint64_t bytes, Site site);
EMU_API float ValueOf(Element type, const void* element);
// Fails the launch: the kernel broke a documented rule of an intrinsic.
EMU_API void Misuse(const char* what, Site site);
// Fails the launch: the kernel may be right, but the emulator can't tell.
EMU_API void Unsupported(const char* what, Site site);

// A core of a launch. Lane 0 is a block's cube core, and lanes 1 and 2 are its vector cores.
struct CoreId {
  uint32_t block, lane;
};

EMU_API CoreId CurrentCore();
EMU_API uint32_t BlockCount();
EMU_API Registers& CoreRegisters();

// Each block is a cube core, and in a mixed launch two vector cores as well.
struct Grid {
  uint32_t blocks;
  bool mixed;
};

EMU_API void Launch(Grid grid, void (*run)(const void*), const void* closure);

template <class Body>
void LaunchOnEachCore(Grid grid, const Body& body) {
  Launch(grid, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

}  // namespace emu
