// How the emulator says what went wrong.
#pragma once

#include <cstring>
#include <ostream>
#include <sstream>
#include <string>

#include "acl/acl.h"
#include "emulator/runtime.h"

namespace emu {

struct Fault {
  aclError code;
  std::string message;
};

// Without the folder, so that a report is the same wherever the kernel was built.
inline std::ostream& operator<<(std::ostream& out, Site site) {
  const char* slash = std::strrchr(site.file, '/');
  return out << (slash ? slash + 1 : site.file) << ':' << site.line;
}

inline std::ostream& operator<<(std::ostream& out, Pipe pipe) {
  static const char* const kNames[] = {"MTE2", "MTE1", "M", "FIX", "V", "MTE3", "S"};
  return out << kNames[static_cast<int>(pipe)];
}

inline std::ostream& operator<<(std::ostream& out, Buffer buffer) {
  static const char* const kNames[] = {
      "L1",     "L0A",   "L0B", "L0C", "UB", "the bias table", "Fixpipe's buffer", "another buffer",
      "L0A_MX", "L0B_MX"};
  return out << kNames[static_cast<int>(buffer)];
}

// With the number that GetBlockIdx gives there.
inline std::ostream& operator<<(std::ostream& out, CoreId core) {
  return out << (core.lane == 0 ? "core " : "vector core ") << core.number;
}

inline std::ostream& operator<<(std::ostream& out, Flag flag) {
  return out << flag.from << '_' << flag.to << " flag " << flag.id;
}

template <class... Parts>
Fault MakeFault(aclError code, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  return {code, message.str()};
}

template <class... Parts>
Fault Hazard(const Parts&... parts) {
  return MakeFault(ACL_ERROR_EMULATOR_HAZARD, parts...);
}

}  // namespace emu
