// Moves, loads, stores and barriers. An asynchronous copy is made at once.
#include <numbers.h>

#include "instruction.h"

namespace ptx {
namespace {

int ElementBytes(const Step& s) { return std::stoi(s.opcode.substr(s.opcode.rfind('.') + 2)) / 8; }

uint8_t* Memory(const Step& s, int address, int values) {
  const int bytes = s.Size(values) * ElementBytes(s);
  return s.Has(".shared") ? Shared(s(address), bytes) : Global(s(address), bytes);
}

void Load(const Step& s) {
  // The thread may be waiting for another block to write there.
  if (s.Has(".acquire")) Yield();
  const uint8_t* from = Memory(s, 1, 0);
  for (int i = 0, bytes = ElementBytes(s); i < s.Size(0); ++i) {
    std::memcpy(&(s(0, i) = 0), from + i * bytes, bytes);
  }
}

void Store(const Step& s) {
  uint8_t* to = Memory(s, 0, 1);
  for (int i = 0, bytes = ElementBytes(s); i < s.Size(1); ++i) {
    std::memcpy(to + i * bytes, &s(1, i), bytes);
  }
}

// A fourth operand says how many bytes to read. The rest are zeros.
void Copy(const Step& s) {
  const uint32_t bytes = s(2), read = s.operands.size() > 3 ? s(3) : bytes;
  uint8_t* to = Shared(s(0), bytes);
  std::memset(to, 0, bytes);
  if (read) std::memcpy(to, Global(s(1), bytes), read);
}

// Of two values, the first goes to the upper half.
void Narrow(const Step& s) {
  uint32_t packed = 0;
  for (size_t i = 1; i < s.operands.size(); ++i) {
    const float value = As<float>(s(i));
    packed <<= 16;
    packed |= s.Has(".bf16") ? standin::bfloat16_t(value).bits : standin::half(value).bits;
  }
  s(0) = packed;
}

void ArriveInCluster(const Step&) {
  Cluster& cluster = *self->block->cluster;
  self->cluster_round = cluster.barrier.Arrive(cluster.blocks.size() * Count(blockDim));
}

}  // namespace

using S = const Step&;
const std::vector<Meaning> kBasics = {
    {R"(mov\.|cvt\.u32\.u64)", [](S s) { s(0) = s(1); }},
    {R"(setp\.ne\.b32)", [](S s) { s(0) = uint32_t(s(1)) != uint32_t(s(2)); }},
    {R"(selp\.)", [](S s) { s(0) = s(3) ? s(1) : s(2); }},
    {R"(cvt\.rn\.b?f16(x2)?\.f32)", Narrow},
    {R"(cvta\.to\.shared)", [](S s) { s(0) = SharedAddress(As<void*>(s(1))); }},
    {R"(mapa\.shared::cluster\.u32)", [](S s) { s(0) = InBlock(s(1), s(2)); }},
    {R"(ld\.(global|shared))", Load},
    {R"(st\.(global|shared))", Store},
    {R"(red\..*\.global\.add\.s32)", [](S s) { *As<int32_t*>(s(0)) += s(1); }},
    {R"(cp\.async\.c[ag]\.shared\.global)", Copy},
    {R"(elect\.sync)", [](S s) { s(0, 0) = 0, s(0, 1) = self->lane() == 0; }},
    {R"(bar\.sync)", [](S s) { self->block->barriers.at(s(0)).Sync(s(1)); }},
    {R"(barrier\.cluster\.arrive)", ArriveInCluster},
    {R"(barrier\.cluster\.wait)",
     [](S) { self->block->cluster->barrier.Wait(self->cluster_round); }},
    {R"(cluster_ctaid\.x)", [](S s) { s(0) = self->block->in_cluster.x; }},
    {R"(cluster_ctaid\.y)", [](S s) { s(0) = self->block->in_cluster.y; }},
    {R"(cluster_ctaid\.z)", [](S s) { s(0) = self->block->in_cluster.z; }},
    {R"(cluster_ctarank)", [](S s) { s(0) = self->block->rank; }},
    {R"(cp\.async(\.bulk)?\.(commit|wait)|fence\.|prefetch\.|setmaxnreg\.)", [](S) {}},
};

}  // namespace ptx
