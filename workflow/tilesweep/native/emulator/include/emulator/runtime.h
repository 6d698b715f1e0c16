// What a kernel calls in the emulator's runtime library. Plain types only cross this boundary,
// because kernels and the runtime may come from different compilers.
#pragma once

#include <cstdint>

#define EMU_API __attribute__((visibility("default")))

namespace emu {

enum class Pipe : uint8_t { kMte2, kMte1, kM, kFix };
enum class Buffer : uint8_t { kL1, kL0A, kL0B, kL0C, kOther };
enum class Element : uint8_t { kHalf, kBfloat16, kFloat };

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

// Strides are in bytes from here on, whatever unit the intrinsic takes.
struct CopyNd2Nz {
  Local dst;
  const void* src;
  uint64_t matrices, rows, row_bytes;
  uint64_t src_matrix_stride, src_row_stride;
  uint64_t dst_matrix_stride, dst_row_stride, dst_column_stride;
};

struct LoadFractals {
  Local dst, src;
  uint64_t count, dst_stride, src_stride;
  bool transpose;
};

struct Mmad {
  Local c, a, b;
  Element input;
  uint32_t m, n, k;
  bool accumulate;
  uint8_t unit_flag;
};

struct Fixpipe {
  void* dst;
  Local src;
  Element output;
  uint64_t rows, columns, dst_row_stride, src_column_stride;
  bool relu;
  uint8_t unit_flag;
};

EMU_API void Issue(const SetFlag& operation, Site site);
EMU_API void Issue(const WaitFlag& operation, Site site);
EMU_API void Issue(const Barrier& operation, Site site);
EMU_API void Issue(const CopyNd2Nz& operation, Site site);
EMU_API void Issue(const LoadFractals& operation, Site site);
EMU_API void Issue(const Mmad& operation, Site site);
EMU_API void Issue(const Fixpipe& operation, Site site);

// Holds the kernel until every pipe of its core is idle.
EMU_API void DrainPipes();
// Fails the launch: the kernel broke a documented rule of an intrinsic.
EMU_API void Misuse(const char* what, Site site);
// Fails the launch: the kernel may be right, but the emulator can't tell.
EMU_API void Unsupported(const char* what, Site site);

EMU_API uint32_t BlockIndex();
EMU_API uint32_t BlockCount();
// One pointer of storage per core, for the kernel's current TPipe.
EMU_API void*& CurrentPipeSlot();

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
