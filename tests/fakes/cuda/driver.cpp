// libcuda and NVML for the stand-in cards.
#include <cuda.h>
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "machine.h"

namespace {

// A handle is a card's index from 1, and 100 more for the card that has a MIG instance.
int IndexOf(nvmlDevice_t handle) { return reinterpret_cast<intptr_t>(handle) % 100 - 1; }

bool IsInstance(nvmlDevice_t handle) {
  return reinterpret_cast<intptr_t>(handle) < 100 && AllCards()[IndexOf(handle)].prefix[0] == 'M';
}

nvmlReturn_t Sensed(nvmlDevice_t handle) {
  if (!Logged("lost", IndexOf(handle)).empty()) return NVML_ERROR_GPU_IS_LOST;
  return IsInstance(handle) ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

// A card's setting, which a test logs in place of a process.
unsigned LastLogged(const char* word, nvmlDevice_t handle, unsigned otherwise) {
  const std::vector<unsigned> values = Logged(word, IndexOf(handle));
  return values.empty() ? otherwise : values.back();
}

constexpr unsigned kMpsServer = 777, kDisplayServer = 888, kLatin1Program = 999;
constexpr unsigned long long kMiB = 1 << 20, kContextBytes = 500 * kMiB;

bool initialised = false;

using Processes = std::vector<nvmlProcessInfo_t>;

nvmlProcessInfo_t Process(unsigned id, unsigned long long bytes = kContextBytes) {
  return {id, bytes, ~0u, ~0u};
}

Processes Workers(int card) {
  Processes workers;
  for (const unsigned worker : Logged("open", card)) {
    // In a container, an older driver has the host's ids.
    const bool lives = access(("/proc/" + std::to_string(worker)).c_str(), F_OK) == 0;
    if (lives) workers.push_back(Process(worker + Setting("STANDIN_PID_SHIFT", 0)));
  }
  return workers;
}

// Those that compute, and that NVML shows to us.
Processes Listed(int card) {
  Processes listed = Setting("STANDIN_OMITS_WORKERS", 0) ? Processes() : Workers(card);
  for (const unsigned stranger : Logged("stranger", card)) listed.push_back(Process(stranger));
  for (auto& process : listed) {
    if (Setting("STANDIN_HIDES_SHARES", 0)) process.usedGpuMemory = ~0ull;
  }
  return listed;
}

// pynvml first asks for the count, with no room and no array.
nvmlReturn_t Give(const Processes& processes, unsigned* count, nvmlProcessInfo_t* found) {
  const unsigned room = *count;
  *count = processes.size();
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::copy(processes.begin(), processes.end(), found);
  return NVML_SUCCESS;
}

}  // namespace

extern "C" {

// By this, tilesweep knows that nothing here is a measurement.
void emuStandsIn() {}

CUresult cuInit(unsigned) { return VisibleCards().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "invalid argument";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = Setting("STANDIN_DRIVERS_CUDA", 13000);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = VisibleCards().size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = VisibleCards().at(ordinal).index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  std::snprintf(name, room, "%s", AllCards().at(device).name);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  std::memset(uuid->bytes, 0xA0 + device, sizeof(uuid->bytes));
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice) {
  *bytes = kMemoryBytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const Card card = AllCards().at(device);
  const auto give = [value](int figure) { return *value = figure, CUDA_SUCCESS; };
  if (attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE) return give(1'500'000);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return give(card.sms);
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) return give(6'000'000);
  if (attribute == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) return give(256);
  if (attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) return give(kL2Bytes);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(card.major);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(card.minor);
  return CUDA_ERROR_INVALID_VALUE;
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
  if (flags != 0) return NVML_ERROR_INVALID_ARGUMENT;
  const auto error = static_cast<nvmlReturn_t>(Setting("STANDIN_NVML_ERROR", 0));
  initialised = error == NVML_SUCCESS;
  return error;
}

const char* nvmlErrorString(nvmlReturn_t error) {
  return error == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned room) {
  if (!initialised) return NVML_ERROR_UNINITIALIZED;
  std::snprintf(text, room, "%g", Setting("STANDIN_DRIVER", 580.65));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned process, char* text, unsigned room) {
  const char* path = process == kLatin1Program ? "/opt/caf\xe9" : "/usr/bin/python";
  std::snprintf(text, room, "%s", process == kMpsServer ? "nvidia-cuda-mps-server" : path);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* handle) {
  if (!initialised) return NVML_ERROR_UNINITIALIZED;
  for (const Card& card : AllCards()) {
    if (card.Uuid() != uuid) continue;
    *handle = reinterpret_cast<nvmlDevice_t>(intptr_t{card.index + 1});
    return Logged("lost", card.index).empty() ? NVML_SUCCESS : NVML_ERROR_GPU_IS_LOST;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t part, nvmlDevice_t* whole) {
  if (!IsInstance(part)) return NVML_ERROR_INVALID_ARGUMENT;
  *whole = reinterpret_cast<nvmlDevice_t>(reinterpret_cast<intptr_t>(part) + 100);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                     nvmlProcessInfo_t* found) {
  // MPS's server stands for its clients. The first cuInit starts it, and it stays.
  const Processes server{Process(kMpsServer, 30 * kMiB)};
  return Give(Setting("STANDIN_MPS", 0) ? server : Listed(IndexOf(handle)), count, found);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                        nvmlProcessInfo_t* found) {
  return Give(Setting("STANDIN_MPS", 0) ? Listed(IndexOf(handle)) : Processes(), count, found);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                      nvmlProcessInfo_t* found) {
  const bool draws = !Logged("drawing", IndexOf(handle)).empty();
  return Give(Processes(draws, Process(kDisplayServer)), count, found);
}

// Another container's processes are in no list. Those logged as `unlisted` hold memory, and those
// logged as `busy` run kernels with next to none.
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  size_t contexts = Workers(IndexOf(handle)).size();
  for (const char* word : {"stranger", "drawing", "unlisted"}) {
    contexts += Logged(word, IndexOf(handle)).size();
  }
  memory->total = 81920 * kMiB, memory->reserved = 800 * kMiB;
  memory->used = 100 * kMiB + contexts * kContextBytes;
  memory->free = memory->total - memory->reserved - memory->used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t* rates) {
  if (AllCards()[IndexOf(handle)].prefix[0] == 'M') return NVML_ERROR_NOT_SUPPORTED;
  // The first reading is of a period that has passed, or of the driver clearing memory.
  static int readings = 0;
  rates->gpu = rates->memory = readings++ == 0 || !Logged("busy", IndexOf(handle)).empty() ? 90 : 0;
  return Sensed(handle);
}

nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t handle, nvmlEnableState_t* active) {
  *active =
      Logged("display", IndexOf(handle)).empty() ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
  return Sensed(handle);
}

// No call gives a lock away. The SM clock is low at rest, is below its boost under a heavy load,
// and takes some readings to rise under a light one. runtime.cpp sets the load.
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t handle, nvmlClockType_t clock, unsigned* mhz) {
  static unsigned sm_mhz = 210;
  if (clock == NVML_CLOCK_MEM) return *mhz = LastLogged("memory_mhz", handle, 1593), Sensed(handle);
  if (clock != NVML_CLOCK_SM) return NVML_ERROR_INVALID_ARGUMENT;
  const int load = Setting("STANDIN_LOAD", kAtRest);
  const unsigned wanted = load == kHeavy ? 1275 : load == kLight ? sm_mhz + 60 : 210;
  *mhz = sm_mhz = std::min(wanted, LastLogged("sm_mhz", handle, 1410));
  return Sensed(handle);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t handle, unsigned* milliwatts) {
  *milliwatts = 1000 * LastLogged("watts", handle, 400);
  return Sensed(handle);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t handle, unsigned long long* bits) {
  constexpr int kPowerLimit = 4;
  *bits = Setting("STANDIN_CLOCK_REASONS", kPowerLimit);
  return Sensed(handle);
}
}
