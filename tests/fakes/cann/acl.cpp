// Makes the emulator look like a machine with several cards, a clock that ramps up, and an L2.
#include <acl/acl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <utility>

#include "card.h"

#define EMULATED(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace {

constexpr double kColdUs = 5, kEventGapUs = 2, kRampUs = 400;
constexpr int kIdleMhz = 900, kRatedMhz = 1800;

int logical_id = -1;
double now_us, busy_us;
bool launched, cold;
aclError last_error;
aclrtEvent before, after;
std::map<aclrtEvent, double> event_us;
std::string message;

std::string File(const char* name) { return std::string(std::getenv("STANDIN_DIR")) + "/" + name; }

std::vector<int> Visible() {
  const int count = Setting("STANDIN_CARDS", 2);
  std::vector<int> ids;
  if (const char* given = std::getenv("ASCEND_RT_VISIBLE_DEVICES")) {
    std::istringstream list(given);
    for (int id; list >> std::noskipws >> id && id < count; list.ignore()) ids.push_back(id);
  } else {
    for (int id = 0; id < count; ++id) ids.push_back(id);
  }
  return ids;
}

bool IsCapturing(aclrtStream stream) {
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (stream) aclmdlRICaptureGetInfo(stream, &status, nullptr);
  return status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
}

int Mhz() { return busy_us < kRampUs ? kIdleMhz : Setting("STANDIN_TOP_MHZ", kRatedMhz); }

}  // namespace

void CatchUp() {
  float ms = 0;
  EMULATED(aclrtRecordEvent)(after, nullptr);
  EMULATED(aclrtEventElapsedTime)(&ms, before, after);
  std::swap(before, after);
  if (ms > 0) RunFor(1000.0 * ms);
}

void NoteLaunch() { launched = true; }

void SetMessage(const char* text) { message = text; }

void FailLaunch(const char* why) {
  message = why;
  last_error = ACL_ERROR_RT_PARAM_INVALID;
}

void Log(const char* word) {
  std::ofstream(File("log"), std::ios::app) << word << ' ' << getpid() << ' ' << logical_id << '\n';
}

void RunFor(double us) {
  static std::mt19937 random(0);
  us *= double{kRatedMhz} / Mhz();
  if (logical_id == Setting("STANDIN_SLOW_CARD", -1)) us *= Setting("STANDIN_SLOWDOWN", 1);
  us += cold ? kColdUs : 0;
  us *= 1 + Setting("STANDIN_NOISE", 0) * std::normal_distribution<>()(random);
  const uint64_t start_ns = 1000 * now_us;
  const uint64_t end_ns = start_ns + 1000 * us + 0.5;
  TraceKernel(start_ns, end_ns);
  now_us += us;
  busy_us += us;
  cold = false;
  Log("kernel");
}

extern "C" {

aclError aclInit(const char* path) {
  std::string table;
  std::getline(std::ifstream(File("chip")), table);
  setenv("TILESWEEP_EMULATOR_CHIP", table.c_str(), 1);
  return EMULATED(aclInit)(path);
}

aclError aclrtGetLastError(aclrtLastErrLevel) {
  return Setting("STANDIN_LAUNCH_ERROR", std::exchange(last_error, ACL_SUCCESS));
}

aclError aclFinalize() { return ACL_SUCCESS; }

const char* aclGetRecentErrMsg() {
  return message.empty() ? EMULATED(aclGetRecentErrMsg)() : message.c_str();
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  *count = Visible().size();
  return *count ? ACL_SUCCESS : 207004;
}

aclError aclrtSetDevice(int32_t device) {
  if (device < 0 || device >= int(Visible().size())) return ACL_ERROR_RT_INVALID_DEVICEID;
  logical_id = Visible()[device];
  Log("open");
  if (before) return ACL_SUCCESS;
  EMULATED(aclrtCreateEventWithFlag)(&before, 0);
  return EMULATED(aclrtCreateEventWithFlag)(&after, 0);
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  const aclError error = EMULATED(aclrtRecordEvent)(event, stream);
  if (error || IsCapturing(stream)) return error;
  CatchUp();
  event_us[event] = now_us;
  now_us += kEventGapUs;
  return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
  if (const int error = Setting("STANDIN_EVENT_ERROR", 0)) return error;
  if (const aclError error = EMULATED(aclrtEventElapsedTime)(ms, start, end)) return error;
  *ms = (event_us[end] - event_us[start]) / 1000;
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t ms) {
  CatchUp();
  launched = false;
  if (logical_id == Setting("STANDIN_FAILING_CARD", -1)) {
    message = "EE9999: Inner error.\n  TraceBack (most recent call last)";
    return Setting("STANDIN_ERROR", 0);
  }
  return EMULATED(aclrtSynchronizeStreamWithTimeout)(stream, ms);
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  CatchUp();
  return EMULATED(aclrtSynchronizeStream)(stream);
}

aclError aclrtSynchronizeDevice() {
  CatchUp();
  return EMULATED(aclrtSynchronizeDevice)();
}

// At its worst, a copy alone leaves L2 warm: only a kernel just before it makes L2 cold.
aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  if (IsCapturing(stream)) return EMULATED(aclrtMemcpyAsync)(to, room, from, bytes, kind, stream);
  const bool was_read = std::exchange(launched, false);
  CatchUp();
  if (const int error = Setting("STANDIN_COPY_ERROR", 0)) return error;
  if (const double us = Setting("STANDIN_COPY_KERNEL_US", 0)) RunFor(us);
  cold = was_read && bytes >= 96 << 20;
  return ACL_SUCCESS;
}

aclError aclrtCmoAsync(void*, size_t, aclrtCmoType, aclrtStream) {
  return last_error = Setting("STANDIN_PREFETCH_ERROR", 0);
}

aclError aclrtSetOpExecuteTimeOut(uint32_t) { return ACL_SUCCESS; }

aclError aclrtGetHardwareSyncAddr(void** address) {
  Log("aclrtGetHardwareSyncAddr");
  *address = &now_us;
  return ACL_SUCCESS;
}

int rtGetC2cCtrlAddr(uint64_t* address, uint32_t*) {
  Log("rtGetC2cCtrlAddr");
  *address = reinterpret_cast<uint64_t>(&now_us);
  return 0;
}

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t* value) {
  *value = kRatedMhz;
  return int(device) != logical_id || module != 4 || info != 4;
}

int halGetDeviceInfoByBuff(uint32_t device, int32_t module, int32_t info, void* mhz,
                           int32_t* size) {
  *static_cast<int32_t*>(mhz) = Mhz();
  return int(device) != logical_id || module != 4 || info != 32 || *size != 4;
}
}
