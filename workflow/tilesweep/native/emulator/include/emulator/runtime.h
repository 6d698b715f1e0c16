// What a kernel calls in the emulator's runtime library. Plain types only cross this boundary,
// because kernels and the runtime may come from different compilers.
#pragma once

#include <cstdint>

#include "emulator/elements.h"
#include "emulator/vector_registers.h"

#define EMU_API __attribute__((visibility("default")))

namespace emu {

enum class Pipe : uint8_t { kMte2, kMte1, kM, kFix, kV, kMte3, kS };
// clang-format off
enum class Buffer : uint8_t {
  kL1, kL0A, kL0B, kL0C, kUb, kBiasTable, kScales, kOther,
  kL0AScales, kL0BScales  // The 950's, for MX. No tensor lies in these.
};
// clang-format on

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
  uint32_t slot = 0;            // The buffer of a queue that it lies in, from 1.
  const Site* freed = nullptr;  // Set if FreeTensor had given that back.
};

// So many elements along K share a scale. A fractal of scales has two for each of its 16 rows.
constexpr uint64_t kMxBlock = 32, kMxFractalDepth = 2 * kMxBlock;
// L0A and L0B are so many times as large as their buffers of scales.
constexpr uint64_t kMxBufferRatio = 16;

// Where the scales of a matrix in L0A or L0B are.
constexpr Local ScalesOf(const Local& matrix) {
  return {matrix.buffer == Buffer::kL0A ? Buffer::kL0AScales : Buffer::kL0BScales,
          matrix.offset / kMxBufferRatio, UINT32_MAX};
}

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
  bool clears_unit_flags = false;
};

// The 950's mutexes, which pipes get in the order in which the kernel asks.
struct LockMutex {
  Pipe pipe;
  uint8_t id;
  uint32_t turn = 0;  // How many locks come before it. The runtime sets it.
};

struct UnlockMutex {
  Pipe pipe;
  uint8_t id;
};

// The modes are AscendC's, and kSoftwareBarrier, which joins the first `cores` vector cores.
constexpr uint8_t kPairMode = 4, kSoftwareBarrier = 5;

struct SetCrossCoreFlag {
  Pipe pipe;
  uint8_t mode, id;
  uint32_t cores = 0;
};

struct WaitCrossCoreFlag {
  Pipe pipe;
  uint8_t mode, id;
};

// What a store does with the element that global memory holds.
enum class Atomic : uint8_t { kNone, kAdd, kMax, kMin };

// Strides are in bytes from here on, whatever unit the intrinsic takes.
struct CopyNd2Nz {
  Local dst;
  const void* src;
  uint64_t matrices, rows, row_bytes;
  uint64_t src_matrix_stride, src_row_stride;
  uint64_t dst_matrix_stride, dst_row_stride, dst_column_stride;
  // The elements' size if the source is transposed, as for DN to NZ. `rows` are then still its own.
  uint8_t transposed_bytes;
};

// What surrounds each row of a CopyIn, up to a whole block.
struct Padding {
  enum class Fill : uint8_t { kUndefined, kPattern, kFirstElement };

  uint8_t left_bytes = 0, right_bytes = 0, element_bytes = 1;
  Fill fill = Fill::kUndefined;
  uint64_t pattern = 0;  // An element.
};

// Rows between global memory and a core's buffer. On the core's side they take up whole blocks.
struct CopyIn {
  Local dst;
  const void* src;
  uint64_t rows, row_bytes, dst_stride, src_stride;
  Padding padding{};
};

struct CopyOut {
  void* dst;
  Local src;
  uint64_t rows, row_bytes, dst_stride, src_stride;
  Element type;
  Atomic atomic = Atomic::kNone;  // The runtime sets it, from `Registers`.
};

// From UB to UB, from L1 to Fixpipe's scales, or on the 950 from UB to L1 or from L1 to MX's
// scales.
struct CopyLocal {
  Local dst, src;
  uint64_t rows, row_bytes, dst_stride, src_stride;
};

// Repeats an element over rows of L1, L0A or L0B.
struct FillLocal {
  Local dst;
  uint64_t rows, row_bytes, stride;
  uint64_t pattern, element_bytes;
};

// From L1 to L0A or L0B: a grid of fractals, or of squares that are each transposed. A square of
// 8-bit elements is one fractal above another, one of 4-bit elements is four, and one of 32-bit
// elements is two side by side.
struct LoadFractals {
  struct Strides {
    uint64_t outer, inner, second_fractal;
  };

  Local dst, src;
  uint64_t outer, inner;
  Strides dst_strides, src_strides;
  uint8_t transposed_bits;  // The elements' size, or 0 not to transpose.
};

// An image in L1, as a plane of blocks for each 32 bytes of channels.
struct FeatureMap {
  uint16_t height = 0, width = 0;
  uint8_t padding[4] = {};  // Left, right, top and bottom.
};

// The same, from the matrix that has a row for each place of a filter's window over a feature map.
// Its columns are blocks: those of the window in the first plane, then in the second, and so on.
struct LoadWindows {
  struct Axis {
    uint16_t filter, stride, dilation;
  };

  LoadFractals grid;  // `outer` runs down the rows. It has no source strides.
  FeatureMap map;
  Axis down, across;
  uint32_t planes, first_row, rows, first_column, columns;
  uint32_t pad_pattern;  // Four bytes of it.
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
  Element b_input = input;  // It can differ between two kinds of fp8, or of fp4.
  bool scaled = false;      // A and B have MX's scales.
};

// From L0C to global memory, L1 or UB.
struct Fixpipe {
  enum class Layout : uint8_t { kRowMajor, kColumnMajor, kStrips };
  enum class Scaling : uint8_t { kNone, kByScalar, kByColumn };
  // Which UB gets it, or how the two share it.
  enum class Share : uint8_t { kFirst, kSecond, kByRows, kByColumns };

  void* dst = nullptr;
  Local local_dst{Buffer::kOther, 0, 0};  // Takes the place of `dst`, unless it is in kOther.
  Local src{}, scales{};
  uint64_t scale = 0;       // AscendC's word of a factor, an offset and a sign.
  uint64_t dst_stride = 0;  // From a row, a column or a strip to the next.
  uint32_t src_column_stride = 0, rows = 0, columns = 0;
  Element input{}, output{};
  Layout layout = Layout::kRowMajor;
  uint8_t strip_columns = kSide;
  Scaling scaling = Scaling::kNone;
  Share share = Share::kFirst;
  bool relu = false;
  uint8_t unit_flag = 0;
  Atomic atomic = Atomic::kNone;  // The runtime sets it, from `Registers`.
};

// What a kernel sets with one intrinsic for a later one.
struct Registers {
  void* tpipe = nullptr;
  FeatureMap feature_maps[2];  // Left, then right.
  uint32_t feature_map_pad = 0;
  uint16_t unfolded_stride = 0;  // On the 950, the fractals from a column of L0A to the next.
  struct {
    bool set = false;
    uint32_t count = 0, src_stride = 0, dst_stride = 0;
  } fixpipe_matrices;
  uint64_t fixpipe_scale = 0;
  Local fixpipe_scales{Buffer::kOther, 0, 0};
  struct {
    Atomic kind = Atomic::kNone;
    Element type = Element::kFloat;
    Site site{};
  } atomic;
  struct {
    bool set = false;
    uint64_t pattern = 0;
  } pad_value;
  uint8_t* system_workspace = nullptr;
  VectorRegisters vector;
};

EMU_API void Issue(const SetFlag& operation, Site site);
EMU_API void Issue(const WaitFlag& operation, Site site);
EMU_API void Issue(const Barrier& operation, Site site);
EMU_API void Issue(const LockMutex& operation, Site site);
EMU_API void Issue(const UnlockMutex& operation, Site site);
EMU_API void Issue(const SetCrossCoreFlag& operation, Site site);
EMU_API void Issue(const WaitCrossCoreFlag& operation, Site site);
EMU_API void Issue(const CopyNd2Nz& operation, Site site);
EMU_API void Issue(const CopyIn& operation, Site site);
EMU_API void Issue(const CopyOut& operation, Site site);
EMU_API void Issue(const CopyLocal& operation, Site site);
EMU_API void Issue(const FillLocal& operation, Site site);
EMU_API void Issue(const LoadFractals& operation, Site site);
EMU_API void Issue(const LoadWindows& operation, Site site);
EMU_API void Issue(const LoadBias& operation, Site site);
EMU_API void Issue(const Mmad& operation, Site site);
EMU_API void Issue(const Fixpipe& operation, Site site);

// Holds the kernel until every pipe of its core is idle.
EMU_API void DrainPipes();
// Holds the kernel until one pipe is, as a flag to the scalar unit that needs no event id would.
EMU_API void WaitForPipe(Pipe pipe, Site site);
// Fails the launch: the kernel broke a documented rule of an intrinsic.
EMU_API void Misuse(const char* what, Site site);
// Fails the launch: the kernel may be right, but the emulator can't tell.
EMU_API void Unsupported(const char* what, Site site);
// Fails the launch, or outside a kernel ends the process: the program's own check has failed.
EMU_API void Abort(const char* what, Site site);

// A core of a launch. Lane 0 is a block's cube core, and lanes 1 and 2 are its vector cores.
struct CoreId {
  uint32_t block, lane;
  uint32_t number;  // What GetBlockIdx gives there.
};

EMU_API CoreId CurrentCore();
EMU_API Registers& CoreRegisters();

// The cores of a launch. Each block has 0 or 1 cube cores, and up to 2 vector cores.
struct Grid {
  uint32_t blocks, cube_cores, vector_cores;
  bool declared_mixed = false;  // As __mix__(1, 0), which gives cube cores their cross-core flags.
};

EMU_API Grid CurrentGrid();

}  // namespace emu
