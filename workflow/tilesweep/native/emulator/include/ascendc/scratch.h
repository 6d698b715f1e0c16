// The bytes of a buffer that TPipe has not given out, and the fill of global memory through them.
#pragma once

#include "ascendc/copy_pad.h"
#include "ascendc/pipe.h"
#include "ascendc/vector.h"

namespace AscendC {

template <class T, TPosition kPosition>
bool PopStackBuffer(LocalTensor<T>& tensor, emu::Site site = emu::Site::Here()) {
  if (!GetTPipePtr()) emu::Misuse("scratch space in UB needs a TPipe", site);
  tensor = {GetTPipePtr()->Rest(BufferAt(kPosition)), kPosition};
  return tensor.GetSize() > 0;
}

// As in AscendC, it ends with a barrier on MTE3, and other pipes need a flag to follow it.
template <class T>
void Fill(GlobalTensor<T>& dst, uint64_t count, T value, emu::Site site = emu::Site::Here()) {
  if (emu::CurrentCore().lane == 0) return;
  LocalTensor<T> scratch;
  if (!PopStackBuffer<T, TPosition::VECCALC>(scratch, site)) {
    emu::Misuse("Fill of global memory needs some bytes left in UB", site);
  }
  constexpr uint32_t kMost = 255 * 256 / sizeof(T);
  const uint32_t piece = scratch.GetSize() < kMost ? scratch.GetSize() : kMost;
  Duplicate(scratch, value, piece, site);
  const TEventID filled = GetTPipePtr()->FetchEventID(HardEvent::V_MTE3, site);
  SetFlag<HardEvent::V_MTE3>(filled, site);
  WaitFlag<HardEvent::V_MTE3>(filled, site);
  for (uint64_t first = 0; first < count; first += piece) {
    const uint32_t bytes = (count - first < piece ? count - first : piece) * sizeof(T);
    DataCopyPad(dst[first], scratch, {1, bytes, 0, 0, 0}, site);
  }
  PipeBarrier<PIPE_MTE3>(site);
}

// Its older names.

template <class T>
void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t count, T value,
                      emu::Site site = emu::Site::Here()) {
  Fill(dst, count, value, site);
}

template <class T>
void InitOutput(GlobalTensor<T> dst, uint32_t count, T value = 0,
                emu::Site site = emu::Site::Here()) {
  Fill(dst, count, value, site);
}

}  // namespace AscendC
