// HIP's libraries for an NVIDIA GPU, on which the backend's host side can then be tested.
//
// HIP's headers for NVIDIA wrap CUDA in inline functions, which no program can load. So this file is
// compiled twice. With NVIDIA's headers it gives each wrapper an exported twin. With AMD's it defines
// the real names, whose prototypes those headers check, as calls of the twins.
#if defined(__HIP_PLATFORM_NVIDIA__)
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
// HIP keeps its graphs for nvcc. CUDA's headers come first, since they would believe this too.
#define __CUDACC__
// HIP 5.7 calls this with the arguments that it had before CUDA 12. The backend does not use it.
#define cudaGraphExecUpdate(...) cudaErrorNotSupported
#endif

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#if defined(__HIP_PLATFORM_NVIDIA__)
#define TWIN(result, name, parameters, arguments) \
    extern "C" result twin_##name parameters { return name arguments; }
#else
#define TWIN(result, name, parameters, arguments) \
    extern "C" result twin_##name parameters;     \
    result name parameters { return twin_##name arguments; }

// The numbers that backends/gpu/src/driver.rs has.
static_assert(hipErrorOutOfMemory == 2 && hipErrorNoDevice == 100 && hipErrorNotReady == 600);
static_assert(hipErrorIllegalAddress == 700 && hipErrorLaunchFailure == 719);
static_assert(hipHostMallocMapped == 2 && hipStreamNonBlocking == 1);
static_assert(hipEventBlockingSync == 1 && hipEventDisableTiming == 2);
static_assert(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK == 0);
#endif

TWIN(hipError_t, hipRuntimeGetVersion, (int *version), (version))
TWIN(hipError_t, hipDrvGetErrorString, (hipError_t code, const char **text), (code, text))
TWIN(hipError_t, hipGetDeviceCount, (int *count), (count))
TWIN(hipError_t, hipGetDevice, (int *device), (device))
TWIN(hipError_t, hipSetDevice, (int device), (device))
TWIN(hipError_t, hipDeviceSynchronize, (), ())
TWIN(hipError_t, hipDeviceGet, (hipDevice_t *device, int index), (device, index))
TWIN(hipError_t, hipDeviceGetName, (char *name, int room, hipDevice_t device), (name, room, device))
TWIN(hipError_t, hipDeviceTotalMem, (size_t *size, hipDevice_t device), (size, device))
TWIN(hipError_t, hipMalloc, (void **address, size_t size), (address, size))
TWIN(hipError_t, hipFree, (void *address), (address))
TWIN(hipError_t, hipHostMalloc,
     (void **address, size_t size, unsigned flags),
     (address, size, flags))
TWIN(hipError_t, hipHostFree, (void *address), (address))
TWIN(hipError_t, hipMemcpyHtoDAsync,
     (hipDeviceptr_t to, void *from, size_t size, hipStream_t stream),
     (to, from, size, stream))
TWIN(hipError_t, hipMemcpyDtoHAsync,
     (void *to, hipDeviceptr_t from, size_t size, hipStream_t stream),
     (to, from, size, stream))
TWIN(hipError_t, hipMemcpyDtoDAsync,
     (hipDeviceptr_t to, hipDeviceptr_t from, size_t size, hipStream_t stream),
     (to, from, size, stream))
TWIN(hipError_t, hipMemsetD8Async,
     (hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t stream),
     (to, value, count, stream))
TWIN(hipError_t, hipMemsetD16Async,
     (hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t stream),
     (to, value, count, stream))
TWIN(hipError_t, hipMemsetD32Async,
     (hipDeviceptr_t to, int value, size_t count, hipStream_t stream),
     (to, value, count, stream))
TWIN(hipError_t, hipStreamCreateWithFlags, (hipStream_t *stream, unsigned flags), (stream, flags))
TWIN(hipError_t, hipStreamDestroy, (hipStream_t stream), (stream))
TWIN(hipError_t, hipStreamQuery, (hipStream_t stream), (stream))
TWIN(hipError_t, hipStreamWaitEvent,
     (hipStream_t stream, hipEvent_t event, unsigned flags),
     (stream, event, flags))
TWIN(hipError_t, hipLaunchHostFunc,
     (hipStream_t stream, hipHostFn_t function, void *data),
     (stream, function, data))
TWIN(hipError_t, hipEventCreateWithFlags, (hipEvent_t *event, unsigned flags), (event, flags))
TWIN(hipError_t, hipEventDestroy, (hipEvent_t event), (event))
TWIN(hipError_t, hipEventQuery, (hipEvent_t event), (event))
TWIN(hipError_t, hipEventSynchronize, (hipEvent_t event), (event))
TWIN(hipError_t, hipEventElapsedTime,
     (float *millis, hipEvent_t start, hipEvent_t end),
     (millis, start, end))
TWIN(hipError_t, hipModuleLoadData, (hipModule_t *module, const void *code), (module, code))
TWIN(hipError_t, hipModuleUnload, (hipModule_t module), (module))
TWIN(hipError_t, hipModuleGetFunction,
     (hipFunction_t *function, hipModule_t module, const char *name),
     (function, module, name))
TWIN(hipError_t, hipFuncGetAttribute,
     (int *value, hipFunction_attribute attribute, hipFunction_t function),
     (value, attribute, function))
TWIN(hipError_t, hipModuleLaunchKernel,
     (hipFunction_t function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
      unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared,
      hipStream_t stream, void **parameters, void **extra),
     (function, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z, shared, stream,
      parameters, extra))

TWIN(hiprtcResult, hiprtcCreateProgram,
     (hiprtcProgram *program, const char *text, const char *name, int count, const char **headers,
      const char **names),
     (program, text, name, count, headers, names))
TWIN(hiprtcResult, hiprtcDestroyProgram, (hiprtcProgram *program), (program))
TWIN(hiprtcResult, hiprtcGetProgramLogSize, (hiprtcProgram program, size_t *size), (program, size))
TWIN(hiprtcResult, hiprtcGetProgramLog, (hiprtcProgram program, char *log), (program, log))
TWIN(hiprtcResult, hiprtcGetCodeSize, (hiprtcProgram program, size_t *size), (program, size))
TWIN(hiprtcResult, hiprtcGetCode, (hiprtcProgram program, char *code), (program, code))

// What follows has no wrapper, or needs other words for NVIDIA.
#if defined(__HIP_PLATFORM_NVIDIA__)

static std::string arch_of(int device) {
    hipDeviceProp_t properties = {};
    (void)hipGetDeviceProperties(&properties, device);
    return "compute_" + std::to_string(10 * properties.major + properties.minor);
}

// ROCm 6's struct, of which the backend reads only the architecture.
extern "C" hipError_t hipGetDevicePropertiesR0600(char *properties, int device) {
    constexpr size_t SIZE_BYTES = 1472;
    constexpr size_t ARCH_OFFSET = 1160;
    std::memset(properties, 0, SIZE_BYTES);
    std::strcpy(properties + ARCH_OFFSET, (arch_of(device) + ":xnack-").c_str());
    return hipSuccess;
}

// CUDA allows what HIP leaves undefined: to record an event that is pending.
extern "C" hipError_t twin_hipEventRecord(hipEvent_t event, hipStream_t stream) {
    if (hipEventQuery(event) == hipErrorNotReady) return hipErrorInvalidValue;
    return hipEventRecord(event, stream);
}

extern "C" int amd_comgr_get_isa_count(size_t *count) {
    *count = 1;
    return 0;
}

extern "C" int amd_comgr_get_isa_name(size_t, const char **name) {
    static const std::string only = "nvptx64-nvidia-cuda--" + arch_of(0);
    *name = only.c_str();
    return 0;
}

extern "C" hiprtcResult twin_hiprtcCompileProgram(hiprtcProgram program, int count, const char **given) {
    const std::string arch_flag = "--offload-arch=";
    // NVRTC keeps denormals and rounds division correctly unless it is told otherwise.
    std::vector<std::string> flags = {"--device-as-default-execution-space"};
    for (const std::string &flag : std::vector<std::string>(given, given + count)) {
        if (flag.rfind(arch_flag, 0) == 0) {
            flags.push_back("--gpu-architecture=" + flag.substr(arch_flag.size()));
        } else if (flag == "-ffp-contract=off") {
            flags.push_back("--fmad=false");
        } else if (flag != "-O3" && flag.rfind("-f", 0) != 0) {
            flags.push_back(flag);
        }
    }

    std::vector<const char *> pointers;
    for (const std::string &flag : flags) pointers.push_back(flag.c_str());
    return hiprtcCompileProgram(program, (int)pointers.size(), pointers.data());
}

#else
TWIN(hipError_t, hipEventRecord, (hipEvent_t event, hipStream_t stream), (event, stream))
TWIN(hiprtcResult, hiprtcCompileProgram,
     (hiprtcProgram program, int count, const char **flags),
     (program, count, flags))
#endif
