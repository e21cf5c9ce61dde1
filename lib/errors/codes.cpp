#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "errors/errors.h"
#include "model/text.h"

namespace launchcheck {
namespace {

constexpr bool fatal = true;

// clang-format off
constexpr auto codes = std::to_array<ErrorCode>({
    {0, "CUDA_SUCCESS", "cudaSuccess", "no error",
     "The call succeeded. This is not an error."},
    {1, "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue", "invalid argument",
     "A value passed to the call is out of range. At a launch, that is usually its grid, block or shared memory.", 11},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "out of memory",
     "The GPU or the host could not supply the memory that the call needed."},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError", "initialization error",
     "The driver is not initialised in this process, or could not be."},
    {4, "CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading", "driver shutting down",
     "CUDA is already shutting down. The call usually comes from a destructor or an exit handler.", 29},
    {5, "CUDA_ERROR_PROFILER_DISABLED", "cudaErrorProfilerDisabled",
     "profiler disabled while using external profiling tool",
     "Profiler control is switched off, usually because an outside profiler is attached.", 55},
    {6, "CUDA_ERROR_PROFILER_NOT_INITIALIZED", "cudaErrorProfilerNotInitialized",
     "profiler not initialized: call cudaProfilerInitialize()",
     "The profiler was controlled before it was set up. Current versions no longer return this.", 56},
    {7, "CUDA_ERROR_PROFILER_ALREADY_STARTED", "cudaErrorProfilerAlreadyStarted", "profiler already started",
     "The profiler was started twice. Current versions no longer return this.", 57},
    {8, "CUDA_ERROR_PROFILER_ALREADY_STOPPED", "cudaErrorProfilerAlreadyStopped", "profiler already stopped",
     "The profiler was stopped twice. Current versions no longer return this.", 58},
    {9, "", "cudaErrorInvalidConfiguration", "invalid configuration argument",
     "The runtime refused a launch's grid or block before the driver saw it."},
    {10, "", "cudaErrorVersionTranslation",
     "Driver is newer than runtime and returned parameters the runtime cannot process",
     "A newer driver has described a graph node in a way that this runtime does not know."},
    {12, "", "cudaErrorInvalidPitchValue", "invalid pitch argument",
     "A pitch is out of range, or smaller than the width of a row."},
    {13, "", "cudaErrorInvalidSymbol", "invalid device symbol",
     "The address given is not that of a __device__ or __constant__ variable that was loaded."},
    {16, "", "cudaErrorInvalidHostPointer", "invalid host pointer",
     "A pointer that should be to host memory is not. Current versions no longer return this."},
    {17, "", "cudaErrorInvalidDevicePointer", "invalid device pointer",
     "A pointer that should be to device memory is not. Current versions no longer return this."},
    {18, "", "cudaErrorInvalidTexture", "invalid texture reference",
     "The texture passed to the call is not a valid one."},
    {19, "", "cudaErrorInvalidTextureBinding", "texture is not bound to a pointer",
     "The texture has no memory bound to it."},
    {20, "", "cudaErrorInvalidChannelDescriptor", "invalid channel descriptor",
     "A channel format has a kind or a size that CUDA does not support."},
    {21, "", "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy",
     "The direction given to a copy is not one of the cudaMemcpyKind values."},
    {22, "", "cudaErrorAddressOfConstant", "invalid address of constant",
     "The address of a constant variable was taken, which CUDA before 3.1 did not allow."},
    {23, "", "cudaErrorTextureFetchFailed", "fetch from texture failed",
     "A texture fetch failed under device emulation, which no longer exists."},
    {24, "", "cudaErrorTextureNotBound", "cannot fetch from a texture that is not bound",
     "An unbound texture was read under device emulation, which no longer exists."},
    {25, "", "cudaErrorSynchronizationError", "incorrect use of __syncthreads()",
     "Threads synchronised wrongly under device emulation, which no longer exists."},
    {26, "", "cudaErrorInvalidFilterSetting", "linear filtering not supported for non-float type",
     "Linear filtering was asked for on a texture that is not read as floats."},
    {27, "", "cudaErrorInvalidNormSetting", "read as normalized float not supported for data type",
     "A texture was to be read as normalised floats, which its type does not allow."},
    {28, "", "cudaErrorMixedDeviceExecution", "device emulation mode and device execution mode cannot be mixed",
     "Emulated and real device code were mixed. Device emulation no longer exists."},
    {31, "", "cudaErrorNotYetImplemented", "feature not yet implemented",
     "The function called was never implemented in that release."},
    {32, "", "cudaErrorMemoryValueTooLarge", "memory size or pointer value too large to fit in 32 bit",
     "A size or pointer did not fit in 32 bits under device emulation, which no longer exists."},
    {34, "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary", "CUDA driver is a stub library",
     "The toolkit's stub libcuda.so was loaded in place of the driver. Take its stubs folder out of the library path."},
    {35, "", "cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version",
     "The driver is older than the runtime needs, or none is installed. Update it, or build with an older toolkit."},
    {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "cudaErrorCallRequiresNewerDriver",
     "API call is not supported in the installed CUDA driver",
     "This particular call needs a newer driver than the one installed."},
    {37, "", "cudaErrorInvalidSurface", "invalid surface reference",
     "The surface passed to the call is not a valid one."},
    {43, "", "cudaErrorDuplicateVariableName", "duplicate global variable looked up by string name",
     "A variable was looked up by a name that several source files define."},
    {44, "", "cudaErrorDuplicateTextureName", "duplicate texture looked up by string name",
     "A texture was looked up by a name that several source files define."},
    {45, "", "cudaErrorDuplicateSurfaceName", "duplicate surface looked up by string name",
     "A surface was looked up by a name that several source files define."},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable",
     "CUDA-capable device(s) is/are busy or unavailable",
     "The GPU takes no new context now: it is in an exclusive or prohibited compute mode, or has no memory left for one."},
    {47, "CUDA_ERROR_MULTICAST_RESOURCE_FULL", "", "",
     "The hardware has no room left to bind memory to a multicast object."},
    {49, "", "cudaErrorIncompatibleDriverContext", "incompatible driver context",
     "The current context was made with a driver interface that this runtime cannot use."},
    {52, "", "cudaErrorMissingConfiguration", "__global__ function call is not configured",
     "A kernel was launched with no grid and block set up for it, as when it is called like an ordinary function.", 1},
    {53, "", "cudaErrorPriorLaunchFailure", "unspecified launch failure in prior launch",
     "An earlier launch failed under device emulation, which no longer exists.", 5},
    {65, "", "cudaErrorLaunchMaxDepthExceeded", "launch would exceed maximum depth of nested launches",
     "Kernels launched from kernels are nested more deeply than the GPU allows."},
    {66, "", "cudaErrorLaunchFileScopedTex",
     "launch failed because kernel uses unsupported, file-scoped textures (texture objects are supported)",
     "A kernel launched from a kernel uses a file-scope texture. Only texture objects work there."},
    {67, "", "cudaErrorLaunchFileScopedSurf",
     "launch failed because kernel uses unsupported, file-scoped surfaces (surface objects are supported)",
     "A kernel launched from a kernel uses a file-scope surface. Only surface objects work there."},
    {68, "", "cudaErrorSyncDepthExceeded",
     "cudaDeviceSynchronize failed because caller's grid depth exceeds cudaLimitDevRuntimeSyncDepth",
     "A kernel synchronised at a deeper nesting than cudaLimitDevRuntimeSyncDepth allows."},
    {69, "", "cudaErrorLaunchPendingCountExceeded",
     "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount",
     "Kernels have more child launches waiting than cudaLimitDevRuntimePendingLaunchCount allows."},
    {98, "", "cudaErrorInvalidDeviceFunction", "invalid device function",
     "The function is not a kernel, or was not built for this GPU.", 8},
    {100, "CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice", "no CUDA-capable device is detected",
     "The driver sees no GPU. Check nvidia-smi, CUDA_VISIBLE_DEVICES and a container's access to the GPU.", 38},
    {101, "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice", "invalid device ordinal",
     "There is no GPU of that number. Numbering starts at 0 among those in CUDA_VISIBLE_DEVICES.", 10},
    {102, "CUDA_ERROR_DEVICE_NOT_LICENSED", "cudaErrorDeviceNotLicensed", "device doesn't have valid Grid license",
     "This virtual GPU has no valid licence."},
    {103, "", "cudaErrorSoftwareValidityNotEstablished", "integrity checks failed",
     "The driver's or the runtime's check of its own integrity failed."},
    {127, "", "cudaErrorStartupFailure", "startup failure in cuda runtime",
     "The runtime failed internally while it was starting."},
    {200, "CUDA_ERROR_INVALID_IMAGE", "cudaErrorInvalidKernelImage", "device kernel image is invalid",
     "The bytes given as device code are not a valid cubin, fatbin or PTX.", 47},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized", "invalid device context",
     "The thread has no current context, or the one given is not valid."},
    {202, "CUDA_ERROR_CONTEXT_ALREADY_CURRENT", "", "context already current",
     "The context was current already. Current versions no longer return this."},
    {205, "CUDA_ERROR_MAP_FAILED", "cudaErrorMapBufferObjectFailed", "mapping of buffer object failed",
     "A buffer or graphics resource could not be mapped.", 14},
    {206, "CUDA_ERROR_UNMAP_FAILED", "cudaErrorUnmapBufferObjectFailed", "unmapping of buffer object failed",
     "A buffer or graphics resource could not be unmapped.", 15},
    {207, "CUDA_ERROR_ARRAY_IS_MAPPED", "cudaErrorArrayIsMapped", "array is mapped",
     "An array cannot be destroyed while it is mapped."},
    {208, "CUDA_ERROR_ALREADY_MAPPED", "cudaErrorAlreadyMapped", "resource already mapped",
     "The resource is mapped already."},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice",
     "no kernel image is available for execution on the device",
     "The program holds neither machine code nor PTX that runs on this GPU.", 48},
    {210, "CUDA_ERROR_ALREADY_ACQUIRED", "cudaErrorAlreadyAcquired", "resource already acquired",
     "The resource has been acquired already."},
    {211, "CUDA_ERROR_NOT_MAPPED", "cudaErrorNotMapped", "resource not mapped",
     "The resource must be mapped first."},
    {212, "CUDA_ERROR_NOT_MAPPED_AS_ARRAY", "cudaErrorNotMappedAsArray", "resource not mapped as array",
     "The mapped resource cannot be used as an array."},
    {213, "CUDA_ERROR_NOT_MAPPED_AS_POINTER", "cudaErrorNotMappedAsPointer", "resource not mapped as pointer",
     "The mapped resource cannot be used through a pointer."},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorECCUncorrectable", "uncorrectable ECC error encountered",
     "The GPU's memory had an error that ECC could not correct. This is a hardware fault.", 39, fatal},
    {215, "CUDA_ERROR_UNSUPPORTED_LIMIT", "cudaErrorUnsupportedLimit", "limit is not supported on this architecture",
     "This GPU does not have the limit that was read or set.", 42},
    {216, "CUDA_ERROR_CONTEXT_ALREADY_IN_USE", "cudaErrorDeviceAlreadyInUse",
     "exclusive-thread device already in use by a different thread",
     "The context belongs to another thread, and only one may use it at a time.", 54},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "cudaErrorPeerAccessUnsupported",
     "peer access is not supported between these two devices",
     "These two GPUs cannot reach each other's memory directly.", 64},
    {218, "CUDA_ERROR_INVALID_PTX", "cudaErrorInvalidPtx", "a PTX JIT compilation failed",
     "The driver could not compile the PTX.", 78},
    {219, "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", "cudaErrorInvalidGraphicsContext", "invalid OpenGL or DirectX context",
     "The OpenGL or DirectX context is missing or not usable with CUDA.", 79},
    {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "cudaErrorNvlinkUncorrectable",
     "uncorrectable NVLink error detected during the execution",
     "NVLink had an error that could not be corrected. This is a hardware fault.", 80, fatal},
    {221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "cudaErrorJitCompilerNotFound", "PTX JIT compiler library not found",
     "The driver's PTX compiler library is not installed, as happens in a container that mounts only libcuda.", 81},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cudaErrorUnsupportedPtxVersion",
     "the provided PTX was compiled with an unsupported toolchain",
     "The PTX is of a newer version than this driver can compile."},
    {223, "CUDA_ERROR_JIT_COMPILATION_DISABLED", "cudaErrorJitCompilationDisabled", "PTX JIT compilation was disabled",
     "Only PTX would run on this GPU, and compiling it is switched off, as by CUDA_DISABLE_PTX_JIT."},
    {224, "CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY", "cudaErrorUnsupportedExecAffinity",
     "the provided execution affinity is not supported",
     "This GPU does not support the execution affinity that was asked for."},
    {225, "CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC", "cudaErrorUnsupportedDevSideSync",
     "the provided PTX contains unsupported call to cudaDeviceSynchronize",
     "The PTX calls cudaDeviceSynchronize on the device, which this GPU does not support."},
    {226, "CUDA_ERROR_CONTAINED", "cudaErrorContained",
     "Invalid access of peer GPU memory over nvlink or a hardware error",
     "The GPU contained a bad access to another GPU's memory over NVLink, or a hardware error.", {}, fatal},
    {227, "CUDA_ERROR_INSUFFICIENT_LOADER_VERSION", "cudaErrorInsufficientLoaderVersion",
     "Loader version is insufficient for fatbin",
     "The fatbin is in a format that this driver is too old to load."},
    {300, "CUDA_ERROR_INVALID_SOURCE", "cudaErrorInvalidSource", "device kernel image is invalid",
     "The driver cannot use the kernel's source or image."},
    {301, "CUDA_ERROR_FILE_NOT_FOUND", "cudaErrorFileNotFound", "file not found",
     "A file given to the call does not exist."},
    {302, "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND", "cudaErrorSharedObjectSymbolNotFound",
     "shared object symbol not found",
     "A symbol in a shared library could not be resolved.", 40},
    {303, "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED", "cudaErrorSharedObjectInitFailed",
     "shared object initialization failed",
     "A shared library that CUDA needs failed to load or start.", 41},
    {304, "CUDA_ERROR_OPERATING_SYSTEM", "cudaErrorOperatingSystem",
     "OS call failed or operation not supported on this OS",
     "A call that CUDA made to the operating system failed.", 63},
    {400, "CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle", "invalid resource handle",
     "A stream, event, function or other handle is not valid here.", 33},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "cudaErrorIllegalState", "the operation cannot be performed in the present state",
     "The object is not in a state that allows this call.", 84},
    {402, "CUDA_ERROR_LOSSY_QUERY", "cudaErrorLossyQuery", "attempted introspection would be semantically lossy",
     "The answer to this query cannot be given in full through the version of the call that was used."},
    {500, "CUDA_ERROR_NOT_FOUND", "cudaErrorSymbolNotFound", "named symbol not found",
     "Nothing of that name was found. A C++ kernel goes by its mangled name unless it is extern \"C\"."},
    {600, "CUDA_ERROR_NOT_READY", "cudaErrorNotReady", "device not ready",
     "The work has not finished yet. This is a query's ordinary answer, not a failure.", 34},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", "an illegal memory access was encountered",
     "A kernel read or wrote an address that it may not.", 77, fatal},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "cudaErrorLaunchOutOfResources",
     "too many resources requested for launch",
     "The block needs more of the GPU than a block can have, most often registers.", 7},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "cudaErrorLaunchTimeout", "the launch timed out and was terminated",
     "A kernel ran for longer than the display's watchdog allows, and was ended.", 6, fatal},
    {703, "CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING", "cudaErrorLaunchIncompatibleTexturing",
     "launch uses incompatible texturing mode",
     "The kernel uses textures in a mode that does not suit how they were set up."},
    {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "cudaErrorPeerAccessAlreadyEnabled",
     "peer access is already enabled",
     "Access to that peer was enabled already. Programs can usually ignore this.", 50},
    {705, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "cudaErrorPeerAccessNotEnabled", "peer access has not been enabled",
     "Access to that peer was never enabled, so it cannot be disabled.", 51},
    {708, "CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", "cudaErrorSetOnActiveProcess",
     "cannot set while device is active in this process",
     "Device flags were set after the device's primary context had been created.", 36},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "cudaErrorContextIsDestroyed", "context is destroyed",
     "The thread's current context has been destroyed, as by cudaDeviceReset."},
    {710, "CUDA_ERROR_ASSERT", "cudaErrorAssert", "device-side assert triggered",
     "An assert in a kernel failed.", 59, fatal},
    {711, "CUDA_ERROR_TOO_MANY_PEERS", "cudaErrorTooManyPeers", "peer mapping resources exhausted",
     "The GPU has no resources left to map another peer.", 60},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "cudaErrorHostMemoryAlreadyRegistered",
     "part or all of the requested memory range is already mapped",
     "Some of this host memory is registered already.", 61},
    {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "cudaErrorHostMemoryNotRegistered",
     "pointer does not correspond to a registered memory region",
     "This host memory was never registered, so it cannot be unregistered.", 62},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "cudaErrorHardwareStackError", "hardware stack error",
     "A kernel's call stack overflowed or was corrupted.", 72, fatal},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "cudaErrorIllegalInstruction", "an illegal instruction was encountered",
     "A kernel ran an instruction that is not valid.", 73, fatal},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "cudaErrorMisalignedAddress", "misaligned address",
     "A kernel accessed an address that is not a multiple of the size of the access.", 74, fatal},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "cudaErrorInvalidAddressSpace",
     "operation not supported on global/shared address space",
     "A kernel used an instruction, such as an atomic, on a kind of memory that it does not work on.", 75, fatal},
    {718, "CUDA_ERROR_INVALID_PC", "cudaErrorInvalidPc", "invalid program counter",
     "A kernel jumped to an address that holds no valid code.", 76, fatal},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure", "unspecified launch failure",
     "A kernel failed while it ran, for a reason that has no code of its own.", 4, fatal},
    {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "cudaErrorCooperativeLaunchTooLarge",
     "too many blocks in cooperative launch",
     "A cooperative launch has more blocks than can run at once.", 82},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "cudaErrorTensorMemoryLeak", "tensor memory not completely freed",
     "A kernel ended without freeing all of its tensor memory.", {}, fatal},
    {800, "CUDA_ERROR_NOT_PERMITTED", "cudaErrorNotPermitted", "operation not permitted",
     "The call is not allowed here, as with a CUDA call inside a stream callback.", 70},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported", "operation not supported",
     "This GPU, driver or platform does not support the call.", 71},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady", "system not yet initialized",
     "The system is not ready for CUDA. On a machine with NVSwitch, the fabric manager is usually not running.", 83},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch",
     "system has unsupported display driver / cuda driver combination",
     "The driver's library and its kernel module are of different versions, as after an update with no reboot."},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "cudaErrorCompatNotSupportedOnDevice",
     "forward compatibility was attempted on non supported HW",
     "A forward-compatibility driver library was loaded for a GPU that does not support it."},
    {805, "CUDA_ERROR_MPS_CONNECTION_FAILED", "cudaErrorMpsConnectionFailed",
     "MPS client failed to connect to the MPS control daemon or the MPS server",
     "The process could not connect to the Multi-Process Service."},
    {806, "CUDA_ERROR_MPS_RPC_FAILURE", "cudaErrorMpsRpcFailure",
     "the remote procedural call between the MPS server and the MPS client failed",
     "A message between the process and the Multi-Process Service failed."},
    {807, "CUDA_ERROR_MPS_SERVER_NOT_READY", "cudaErrorMpsServerNotReady",
     "MPS server is not ready to accept new MPS client requests",
     "The Multi-Process Service takes no new clients now, as while it recovers from a fault."},
    {808, "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", "cudaErrorMpsMaxClientsReached",
     "the hardware resources required to create MPS client have been exhausted",
     "The Multi-Process Service has as many clients as it can hold."},
    {809, "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", "cudaErrorMpsMaxConnectionsReached",
     "the hardware resources required to support device connections have been exhausted",
     "The Multi-Process Service has no hardware connections left for this client."},
    {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "cudaErrorMpsClientTerminated",
     "the MPS client has been terminated by the server",
     "The Multi-Process Service ended this client.", {}, fatal},
    {811, "CUDA_ERROR_CDP_NOT_SUPPORTED", "cudaErrorCdpNotSupported",
     "is using CUDA Dynamic Parallelism, but the current configuration, like MPS, does not support it",
     "The module launches kernels from kernels, which this set-up does not support."},
    {812, "CUDA_ERROR_CDP_VERSION_MISMATCH", "cudaErrorCdpVersionMismatch",
     "unsupported interaction between different versions of CUDA Dynamic Parallelism",
     "Code for the old and the new way of launching kernels from kernels was mixed."},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "cudaErrorStreamCaptureUnsupported",
     "operation not permitted when stream is capturing",
     "This call is not allowed while a stream is being captured."},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "cudaErrorStreamCaptureInvalidated",
     "operation failed due to a previous error during capture",
     "An earlier call broke the stream capture, and every call in it now fails."},
    {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "cudaErrorStreamCaptureMerge",
     "operation would result in a merge of separate capture sequences",
     "The call would have joined two separate captures."},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "cudaErrorStreamCaptureUnmatched",
     "capture was not ended in the same stream as it began",
     "A capture was ended on another stream than the one that began it."},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "cudaErrorStreamCaptureUnjoined", "capturing stream has unjoined work",
     "A capture was ended while a stream that had branched off it had not been joined again."},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "cudaErrorStreamCaptureIsolation",
     "dependency created on uncaptured work in another stream",
     "Captured work was made to wait for work outside the capture."},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "cudaErrorStreamCaptureImplicit",
     "operation would make the legacy stream depend on a capturing blocking stream",
     "The legacy default stream was used while a blocking stream was being captured."},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "cudaErrorCapturedEvent",
     "operation not permitted on an event last recorded in a capturing stream",
     "An event that was last recorded in a capture cannot be queried or waited for outside it."},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "cudaErrorStreamCaptureWrongThread",
     "attempt to terminate a thread-local capture sequence from another thread",
     "A capture was ended by another thread than the one that began it."},
    {909, "CUDA_ERROR_TIMEOUT", "cudaErrorTimeout", "wait operation timed out",
     "A wait ran out of time."},
    {910, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "cudaErrorGraphExecUpdateFailure",
     "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update",
     "An instantiated graph cannot be updated with such a change. Instantiate the new graph instead."},
    {911, "CUDA_ERROR_EXTERNAL_DEVICE", "cudaErrorExternalDevice",
     "an async error has occured in external entity outside of CUDA",
     "A device outside CUDA, whose signal CUDA was waiting for, reported an error.", {}, fatal},
    {912, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "cudaErrorInvalidClusterSize",
     "a kernel launch error has occurred due to cluster misconfiguration",
     "The cluster size does not suit the grid, the kernel or the GPU."},
    {913, "CUDA_ERROR_FUNCTION_NOT_LOADED", "cudaErrorFunctionNotLoaded",
     "the function handle is not loaded when calling an API that requires a loaded function",
     "The function must be loaded before this call, and lazy loading has not loaded it yet."},
    {914, "CUDA_ERROR_INVALID_RESOURCE_TYPE", "cudaErrorInvalidResourceType",
     "one or more resources passed in are not valid resource types for the operation",
     "A resource given to the call is of the wrong type."},
    {915, "CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION", "cudaErrorInvalidResourceConfiguration",
     "one or more resources are insufficient or non-applicable for the operation",
     "The resources given to the call are too few, or do not fit together."},
    {916, "CUDA_ERROR_KEY_ROTATION", "", "an error happened during the key rotation sequence",
     "Renewing the encryption keys for confidential computing failed."},
    {917, "CUDA_ERROR_STREAM_DETACHED", "cudaErrorStreamDetached",
     "API call not permitted since the green context associated with the stream has been destroyed",
     "The stream has outlived its green context, and takes no more work."},
    {918, "CUDA_ERROR_GRAPH_RECAPTURE_FAILURE", "cudaErrorGraphRecaptureFailure",
     "recapturing to the source graph failed and had to be terminated",
     "Capturing again into an existing graph failed, and that capture has ended."},
    {919, "CUDA_ERROR_FABRIC_NOT_READY", "cudaErrorFabricNotReady",
     "GPU fabric is not ready within the probe wait budget; application may retry (see CUDA_FABRIC_INIT_TIMEOUT_MS)",
     "The links between the GPUs were not ready in time. A later try may succeed."},
    {999, "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown", "unknown error",
     "The driver failed internally. The kernel log may say more; after a suspend, reloading nvidia_uvm often helps.", 30},
    {10000, "", "cudaErrorApiFailureBase", "",
     "A marker, to which runtimes before 4.1 added any driver code that they did not know."},
});
// clang-format on

std::string stem_of(std::string_view name) {
    auto stem = squashed(name);
    for (const std::string_view prefix : {"cuda", "error"}) {
        if (stem.starts_with(prefix)) stem.erase(0, prefix.size());
    }
    return stem;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        auto diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const auto replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::span<const ErrorCode> error_codes() { return codes; }

const ErrorCode* find_error(int code) {
    const auto* found = std::ranges::find(codes, code, &ErrorCode::code);
    return found == codes.end() ? nullptr : found;
}

std::optional<int> parse_error_number(std::string_view typed) { return decimal_or_hexadecimal<int>(lower_case(typed)); }

std::vector<const ErrorCode*> errors_numbered(int number) {
    std::vector<const ErrorCode*> found;
    if (const auto* today = find_error(number)) found.push_back(today);
    for (const auto& error : error_codes()) {
        if (error.old_code == number) found.push_back(&error);
    }
    return found;
}

const ErrorCode* error_named(std::string_view name) {
    static const auto by_stem = [] {
        std::map<std::string, const ErrorCode*> table;
        for (const auto& error : error_codes()) {
            for (const auto each : {error.driver_name, error.runtime_name}) {
                if (!each.empty()) table.emplace(stem_of(each), &error);
            }
        }
        return table;
    }();
    const auto found = by_stem.find(stem_of(name));
    return found == by_stem.end() ? nullptr : found->second;
}

std::optional<std::string_view> nearest_name(std::string_view typed, const std::vector<std::string_view>& candidates) {
    const auto stem = stem_of(typed);
    // Of two names for one code, the one in the style that was typed.
    const auto distance = [&](std::string_view name) {
        return std::pair{edit_distance(stem, stem_of(name)), edit_distance(typed, name)};
    };
    const auto best = std::ranges::min_element(candidates, {}, distance);
    if (best == candidates.end() || distance(*best).first > std::max<std::size_t>(2, stem.size() / 3))
        return std::nullopt;
    return *best;
}

std::string error_name(CudaError error) {
    const auto* row = find_error(error.code);
    if (!row) return format("error {}", error.code);
    return std::string{error.from_runtime && !row->runtime_name.empty() ? row->runtime_name : row->name()};
}

std::string error_name_and_text(CudaError error) {
    const auto* row = find_error(error.code);
    return row && !row->cuda_text.empty() ? format("{} (\"{}\")", error_name(error), row->cuda_text)
                                          : error_name(error);
}

std::string_view error_meaning(CudaError error) {
    const auto* row = find_error(error.code);
    return row ? row->meaning : "";
}

bool is_bad_access(CudaError error) {
    return error.code == error::illegal_address || error.code == error::misaligned_address ||
           error.code == error::illegal_instruction || error.code == error::invalid_address_space;
}

bool is_fatal(CudaError error) {
    const auto* row = find_error(error.code);
    return row && row->fatal;
}

}  // namespace launchcheck
