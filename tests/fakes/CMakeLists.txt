set(CMAKE_CXX_VISIBILITY_PRESET default)

# A shared library that goes by `soname`, in `folder` below the tests' files. Like NVIDIA's, it calls its own functions
# directly, and exports none of a library that it is built with. With VERSIONED, its symbols carry its soname as their version.
function(fake_library target folder soname)
    cmake_parse_arguments(PARSE_ARGV 3 arg VERSIONED "" "SOURCES")
    add_library(${target} SHARED ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE cuda_headers ${CMAKE_DL_LIBS})
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic,--exclude-libs,ALL
                        $<$<BOOL:${arg_VERSIONED}>:LINKER:--default-symver>)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${soname} PREFIX "" SUFFIX ""
                          LIBRARY_OUTPUT_DIRECTORY ${test_files}/${folder})
endfunction()

add_library(fake_launches OBJECT h100.cpp gpu.cpp probe_kernel.cpp instrumented.cpp patched.cpp
            driver_launches.cpp driver_graphs.cpp driver_memory.cpp driver_streams.cpp driver_newer.cpp)
target_link_libraries(fake_launches PRIVATE cuda_headers test_paths launchcheck_model)

function(fake_driver target folder version)
    fake_library(${target} ${folder} libcuda.so.1 SOURCES driver_contexts.cpp driver_modules.cpp)
    target_link_libraries(${target} PRIVATE fake_launches launchcheck_binary launchcheck_process)
    target_compile_definitions(${target} PRIVATE FAKE_DRIVER_VERSION=${version})
endfunction()
fake_driver(fake_driver fake/driver 13000)
fake_driver(fake_old_driver fake/old_driver 12020)
set_target_properties(fake_old_driver PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # Its sources are linted once.

fake_library(fake_cupti fake/cupti libcupti.so.13 VERSIONED SOURCES cupti.cpp)
target_link_libraries(fake_cupti PRIVATE fake_driver)
fake_library(fake_sanitizer fake/sanitizer libsanitizer-public.so SOURCES sanitizer.cpp)
target_link_libraries(fake_sanitizer PRIVATE fake_driver launchcheck_model)

foreach(major 12 13)
    add_library(fake_static_runtime_${major} OBJECT runtime.cpp)
    target_link_libraries(fake_static_runtime_${major} PRIVATE cuda_headers)
    target_compile_definitions(fake_static_runtime_${major} PRIVATE FAKE_RUNTIME_VERSION=${major}000)
    fake_library(fake_shared_runtime_${major} fake/runtime libcudart.so.${major} VERSIONED
                 SOURCES $<TARGET_OBJECTS:fake_static_runtime_${major}>)
endforeach()

# Just what launchcheck touches of each framework. python/fakes has their Python side.
fake_library(fake_torch_core fake/site-packages/torch libtorch_cpu.so SOURCES torch_core.cpp)
fake_library(fake_torch_python fake/site-packages/torch libtorch_python.so SOURCES torch_python.cpp)
fake_library(fake_torch_pool fake/site-packages/torch libc10_cuda.so SOURCES torch_pool.cpp)
fake_library(fake_other_torch_pool fake/site-packages/other_torch libc10_cuda.so SOURCES torch_pool.cpp)
fake_library(fake_torch_extension fake/extension extension.so SOURCES torch_extension.cpp)
target_link_libraries(fake_torch_extension PRIVATE fake_torch_core)
target_compile_definitions(fake_other_torch_pool PRIVATE HAS_OTHER_SLOTS)
target_link_libraries(fake_torch_python PRIVATE fake_torch_core)
target_link_libraries(fake_torch_pool PRIVATE fake_torch_core fake_driver)
target_link_libraries(fake_other_torch_pool PRIVATE fake_torch_core fake_driver)
fake_library(fake_cupy fake/site-packages/cupy_backends/cupy core.so SOURCES cupy_core.cpp)
fake_library(fake_nvrtc fake/nvrtc libnvrtc.so.13 VERSIONED SOURCES nvrtc.cpp)
