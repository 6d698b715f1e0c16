// How a family starts a mixed kernel.
//
// Its source is built for each kind of core, and both builds are linked into one library, with the
// vector build's symbols renamed. That build lists its launches when the library is loaded.
#pragma once

#include <typeinfo>

#include "emulator/launch.h"

namespace emu {

struct VectorHalf {
  const char* launch;
  void (*run)(const void*);
  const VectorHalf* next;
};

// Only the cube build defines it, so it keeps its name in both.
extern "C" __attribute__((visibility("hidden"))) const VectorHalf* tilesweep_vector_halves;

#if defined(__DAV_VEC__)

template <class Name, class Body>
struct ListedHalf : VectorHalf {
  ListedHalf() : VectorHalf{typeid(Name).name(), Run, tilesweep_vector_halves} {
    tilesweep_vector_halves = this;
  }

  static void Run(const void* body) { (*static_cast<const Body*>(body))(); }
  static const ListedHalf instance;
};

template <class Name, class Body>
const ListedHalf<Name, Body> ListedHalf<Name, Body>::instance;

template <class Name, class Body>
const void* LaunchMixed(uint32_t, const Body&, void*) {
  return &ListedHalf<Name, Body>::instance;
}

#elif defined(__DAV_CUBE__)

__attribute__((weak)) const VectorHalf* tilesweep_vector_halves = nullptr;

// `Name` is a type that is local to the launch, and has the same mangled name in both builds.
template <class Name, class Body>
void LaunchMixed(uint32_t blocks, const Body& body, void* stream) {
  const VectorHalf* half = tilesweep_vector_halves;
  while (half && __builtin_strcmp(half->launch, typeid(Name).name()) != 0) half = half->next;
  const auto on_core = [half, body] {
    if (!half) return Unsupported("a launch that only the cube cores' build has", Site::Here());
    CurrentCore().lane == 0 ? body() : half->run(&body);
  };
  LaunchOnEachCore({blocks, 1, 2}, on_core, stream);
}

#else

// One build serves both kinds of core, where only ASCEND_IS_AIC and ASCEND_IS_AIV tell them apart.
template <class Name, class Body>
void LaunchMixed(uint32_t blocks, const Body& body, void* stream) {
  LaunchOnEachCore({blocks, 1, 2}, body, stream);
}

#endif

}  // namespace emu
