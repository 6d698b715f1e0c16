// How long vector instructions take, and their names in a trace.
#include <algorithm>
#include <cmath>

#include "sizes.h"
#include "vector_unit.h"

namespace emu {
namespace {

double Repeats(const Elementwise& operation) {
  // Exp and Div do 32 elements a cycle, which is as if each had 8 bytes.
  const bool slow =
      operation.kind == Elementwise::Kind::kExp || operation.kind == Elementwise::Kind::kDiv;
  const uint64_t widest = std::max(BytesOf(operation.dst_type), BytesOf(operation.src_type));
  const double bytes = operation.count * (slow ? 8 : widest);
  return operation.repeats * std::ceil(bytes / kRepeatBytes);
}

double Repeats(const Broadcast& broadcast) { return broadcast.repeats; }

double Repeats(const TransposeBlocks& transpose) {
  return transpose.repeats * kFractalBytes / kRepeatBytes;
}

void Describe(const Elementwise& operation, Site site, std::ostream& out) {
  static const char* const kNames[] = {"Add",  "Mul", "Div",  "Adds", "Muls",
                                       "Axpy", "Exp", "Cast", "Copy", "Duplicate"};
  out << kNames[static_cast<int>(operation.kind)] << '\t' << site
      << "\telements=" << uint64_t{operation.count} * operation.repeats;
}

void Describe(const Broadcast& broadcast, Site site, std::ostream& out) {
  out << "Brcb\t" << site << "\tbytes=" << broadcast.repeats * kRepeatBytes;
}

void Describe(const TransposeBlocks& transpose, Site site, std::ostream& out) {
  out << "TransDataTo5HD\t" << site << "\tbytes=" << transpose.repeats * kFractalBytes;
}

}  // namespace

double VectorCycles(const VectorInstruction& instruction, const Chip& chip) {
  const double repeats = std::visit([](const auto& each) { return Repeats(each); }, instruction);
  return repeats * kRepeatBytes / chip.vector_bytes_per_cycle;
}

void DescribeVector(const VectorInstruction& instruction, Site site, std::ostream& out) {
  std::visit([&](const auto& each) { Describe(each, site, out); }, instruction);
}

}  // namespace emu
