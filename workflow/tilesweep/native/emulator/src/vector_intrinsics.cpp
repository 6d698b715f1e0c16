// The kernel's side of the vector unit. An instruction with a size of zero does nothing.
#include "core.h"
#include "number_formats.h"

namespace emu {

void Issue(const Elementwise& operation, Site site) {
  if (operation.count && operation.repeats) IssueOn<VectorInstruction>(Pipe::kV, operation, site);
}

void Issue(const Broadcast& broadcast, Site site) {
  if (broadcast.repeats) IssueOn<VectorInstruction>(Pipe::kV, broadcast, site);
}

void Issue(const TransposeBlocks& transpose, Site site) {
  if (transpose.repeats) IssueOn<VectorInstruction>(Pipe::kV, transpose, site);
}

float ValueOf(Element type, const void* element) {
  float value;
  LoadAs(type, static_cast<const uint8_t*>(element), 1, &value);
  return value;
}

}  // namespace emu
