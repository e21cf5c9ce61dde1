# Everything that the product builds with. Compiled libraries are linked statically, so that the preloaded library
# brings nothing but itself into a program.

set(self_contained -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed,-z,defs)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 QUIET)
find_package(CLI11 2.1 QUIET)
find_path(FMT_INCLUDE_DIR fmt/core.h)
find_path(SPDLOG_INCLUDE_DIR spdlog/logger-inl.h)
find_library(ZSTD_ARCHIVE libzstd.a)
find_library(LZ4_ARCHIVE liblz4.a)
find_library(ZLIB_ARCHIVE libz.a)
find_path(ZLIB_INCLUDE_DIR zlib.h)
find_path(ZSTD_INCLUDE_DIR zstd.h)
find_path(LZ4_INCLUDE_DIR lz4.h)
set(found nlohmann_json_FOUND CLI11_FOUND FMT_INCLUDE_DIR SPDLOG_INCLUDE_DIR ZSTD_ARCHIVE LZ4_ARCHIVE ZLIB_ARCHIVE)
set(packages nlohmann-json3-dev libcli11-dev libfmt-dev libspdlog-dev libzstd-dev liblz4-dev zlib1g-dev)
foreach(is_found package IN ZIP_LISTS found packages)
    if(NOT ${is_found})
        string(APPEND missing " ${package}")
    endif()
endforeach()
if(missing)
    message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu: sudo apt-get install${missing}")
endif()

find_library(BACKTRACE_ARCHIVE libbacktrace.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
get_filename_component(gcc_library_dir ${BACKTRACE_ARCHIVE} DIRECTORY)
find_file(BACKTRACE_HEADER backtrace.h HINTS ${gcc_library_dir}/include REQUIRED)

# Of the toolkit only headers are needed, and nvcc for the patch. FindCUDAToolkit would insist on libraries too.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE from_pip)  # See pyproject.toml.
find_program(NVCC nvcc HINTS ${CUDAToolkit_ROOT} ${from_pip} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
get_filename_component(nvcc_dir "${NVCC}" DIRECTORY)
set(toolkit_roots ${CUDAToolkit_ROOT} ${from_pip} $ENV{CUDA_HOME} ${nvcc_dir}/.. /usr/local/cuda)
set(toolkit_includes include targets/x86_64-linux/include targets/sbsa-linux/include extras/CUPTI/include)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${toolkit_roots} PATH_SUFFIXES ${toolkit_includes} REQUIRED)
find_path(CUPTI_INCLUDE_DIR cupti_callbacks.h HINTS ${toolkit_roots} PATH_SUFFIXES ${toolkit_includes} REQUIRED)

file(STRINGS ${CUDA_INCLUDE_DIR}/cuda.h cuda_version_line REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version_line}")
if(cuda_version LESS 12040)
    message(FATAL_ERROR "The CUDA headers in ${CUDA_INCLUDE_DIR} are older than 12.4. Name a newer toolkit with "
                        "-DCUDAToolkit_ROOT=DIR in a fresh build folder, or run tests/demo, which fetches one.")
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR})
