cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(launchcheck VERSION ${version} LANGUAGES CXX)

option(LAUNCHCHECK_TESTS "Build the tests, the fake driver and the benchmark" OFF)
option(LAUNCHCHECK_WERROR "Treat compiler warnings as errors" OFF)
option(LAUNCHCHECK_UNITY "Compile each folder as one file, which is quicker for a clean build" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)  # So that make compiles a static library without waiting for those that it uses.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections $<$<BOOL:${LAUNCHCHECK_WERROR}>:-Werror>)

set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed, below the prefix")
include(GNUInstallDirs)
set(CMAKE_UNITY_BUILD ${LAUNCHCHECK_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(lib/dependencies.cmake)
add_subdirectory(lib)
add_subdirectory(probes)
add_subdirectory(tool)
add_subdirectory(tool/package)

if(LAUNCHCHECK_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
