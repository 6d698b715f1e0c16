// EMU_BIND(entry)(arguments...) is a closure that calls a kernel's entry. As on a card, the
// arguments are evaluated once, on the host, and each core gets a copy.
#pragma once

#include <type_traits>

namespace emu {

template <class Call, class Signature>
struct Binder;

template <class Call, class... Parameters>
struct Binder<Call, void (*)(Parameters...)> {
  // With the entry's own types, 0 can be an address, and braces a struct.
  auto operator()(Parameters... arguments) const {
    return [call = call, arguments...] { call(arguments...); };
  }

  // For an entry that has default arguments, or whose types depend on its arguments.
  template <class... Given, class = std::enable_if_t<sizeof...(Given) != sizeof...(Parameters)>>
  auto operator()(Given... arguments) const {
    return [call = call, arguments...] { call(arguments...); };
  }

  Call call;
};

template <class... Parameters>
auto SignatureOf(int, void (*entry)(Parameters...)) -> decltype(entry);

// `probe` can be called only if the entry's name is of one function.
template <class Call, class Probe>
auto BinderOf(Call call, Probe probe, int) -> Binder<Call, decltype(probe(0))> {
  return {call};
}

template <class Call, class Probe>
Binder<Call, void (*)()> BinderOf(Call call, Probe, long) {
  return {call};
}

}  // namespace emu

// The closure names the entry and doesn't hold its address, which differs between the builds for
// cube and vector cores.
#define EMU_BIND(entry)                                           \
  ::emu::BinderOf([=](const auto&... given) { entry(given...); }, \
                  [](auto zero) -> decltype(::emu::SignatureOf(zero, entry)) { return {}; }, 0)
