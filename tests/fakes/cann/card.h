// The state of the stand-in card, which tests steer through variables named STANDIN_*.
#pragma once

#include <mspti.h>

#include <cstdlib>
#include <string>
#include <vector>

inline double Setting(const char* name, double otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atof(value) : otherwise;
}

// Appends "<word> <process> <logical id>" to the machine's log.
void Log(const char* word);
// Moves the card's clock on by one kernel, and gives MSPTI its record.
void RunFor(double us);
// Takes whatever the emulator has run since the last call for one kernel.
void CatchUp();
// Puts a kernel in the card's log, if MSPTI is tracing.
void TraceKernel(uint64_t start_ns, uint64_t end_ns);
// Records that a kernel is on the stream.
void NoteLaunch();
// Leaves a message for aclGetRecentErrMsg.
void SetMessage(const char* text);
// Leaves an error for aclrtGetLastError, as a launch does that the runtime refuses.
void FailLaunch(const char* why);
