# A hook reads its thread's variables with no call into the loader, which may allocate.
# It calls memcpy with no stub in another page.
add_compile_options(-ftls-model=initial-exec -fno-plt)

# One target a folder. USES names the folders that it may include; LINKS its private libraries.
function(launchcheck_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
    add_library(launchcheck_${name} STATIC ${sources})
    list(TRANSFORM arg_USES PREPEND launchcheck_)
    target_link_libraries(launchcheck_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
endfunction()

# For `target`, the header embedded_GROUP.h has each file that `pattern` finds as a string in the namespace GROUP.
function(embed target group pattern)
    file(GLOB files CONFIGURE_DEPENDS ${pattern})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
    foreach(file ${files})
        get_filename_component(name ${file} NAME_WE)
        file(READ ${file} content)
        string(APPEND embedded "inline constexpr const char* ${name} = R\"embedded(${content})embedded\";\n")
    endforeach()
    file(CONFIGURE OUTPUT generated/embedded_${group}.h CONTENT "namespace launchcheck::${group} {\n@embedded@}\n" @ONLY)
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

launchcheck_library(model)
# These two set fmt up in their own way.
set_source_files_properties(model/text.cpp report/verbose_log.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(launchcheck_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(launchcheck_model SYSTEM PUBLIC ${FMT_INCLUDE_DIR})

launchcheck_library(errors USES model)
launchcheck_library(json USES model LINKS nlohmann_json::nlohmann_json)
launchcheck_library(devices USES model json)
launchcheck_library(logs USES model errors)
target_compile_options(launchcheck_logs PRIVATE -ftree-vectorize)  # At -O2, GCC would fold a line's case byte by byte.
launchcheck_library(ptx USES model)
launchcheck_library(binary USES model ptx LINKS ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE})
target_include_directories(launchcheck_binary SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR} ${LZ4_INCLUDE_DIR})
launchcheck_library(limits USES model errors binary)
embed(launchcheck_limits manual ${PROJECT_SOURCE_DIR}/docs/rules.md)
launchcheck_library(rules USES model errors)
launchcheck_library(dryrun USES model ptx binary limits json LINKS nlohmann_json::nlohmann_json)
# Only this one needs the JSON library, which is slow to compile.
set_source_files_properties(dryrun/saved_launch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
launchcheck_library(instrument USES model ptx limits dryrun)
launchcheck_library(process USES model binary LINKS ${CMAKE_DL_LIBS})
launchcheck_library(results USES model binary json process LINKS Threads::Threads)
launchcheck_library(report USES model json process results LINKS nlohmann_json::nlohmann_json)
target_compile_definitions(launchcheck_report PRIVATE LAUNCHCHECK_VERSION="${PROJECT_VERSION}" SPDLOG_FMT_EXTERNAL)
target_include_directories(launchcheck_report SYSTEM PRIVATE ${SPDLOG_INCLUDE_DIR})
embed(launchcheck_report styles report/formats/*.css)
launchcheck_library(settings USES model limits devices process results report)
launchcheck_library(driver USES model errors process)
target_link_libraries(launchcheck_driver PUBLIC cuda_headers)
# The Sanitizer API takes only machine code, so the patch is built for each GPU that it supports and nvcc knows.
set(patch ${CMAKE_CURRENT_BINARY_DIR}/patch.fatbin)
if(NVCC)
    execute_process(COMMAND ${NVCC} --list-gpu-code OUTPUT_VARIABLE gpus COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "(75|[89][0-9]|[1-9][0-9][0-9])" gpus "${gpus}")
    list(TRANSFORM gpus REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
    add_custom_command(OUTPUT ${patch} DEPENDS instrument/patch/patch.cu instrument/patch/access_check.h
                       instrument/patch/directory.h instrument/patch/tensor_copy.h VERBATIM
                       COMMAND ${NVCC} -std=c++17 --expt-relaxed-constexpr --allow-unsupported-compiler --threads 0
                               $<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:-ccbin=${CMAKE_CXX_COMPILER}>
                               --compile-as-tools-patch --fatbin ${gpus} -I${CMAKE_CURRENT_SOURCE_DIR}
                               ${CMAKE_CURRENT_SOURCE_DIR}/instrument/patch/patch.cu -o ${patch} COMMAND_EXPAND_LISTS)
else()
    message(WARNING "There is no nvcc, so --gpu-checks=all will not be able to check kernels that have no PTX.")
    file(CONFIGURE OUTPUT ${patch} CONTENT "")
endif()
set_source_files_properties(driver/patch_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS ${patch}
                            COMPILE_DEFINITIONS PATCH_FILE="${patch}")
launchcheck_library(callsite USES model process LINKS ${BACKTRACE_ARCHIVE})
target_compile_definitions(launchcheck_callsite PRIVATE BACKTRACE_HEADER="${BACKTRACE_HEADER}")
launchcheck_library(frameworks USES model binary process callsite)
embed(launchcheck_frameworks scripts frameworks/scripts/*.py)
launchcheck_library(runtime USES model limits rules dryrun instrument driver callsite frameworks settings results report)

file(GLOB intercept_sources CONFIGURE_DEPENDS intercept/*.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map)
add_library(launchcheck_preload SHARED ${intercept_sources})
target_link_libraries(launchcheck_preload PRIVATE launchcheck_runtime ${CMAKE_DL_LIBS})
set(preload_options LINKER:--version-script=${exports},--wrap=dl_iterate_phdr,-z,now,-z,nodelete)
set(preload_options ${preload_options} PARENT_SCOPE)
target_link_options(launchcheck_preload PRIVATE ${self_contained} ${preload_options})
set_target_properties(launchcheck_preload PROPERTIES OUTPUT_NAME launchcheck LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(api_exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
add_library(launchcheck_api SHARED api/entries.cpp)
add_library(launchcheck::launchcheck ALIAS launchcheck_api)
target_link_libraries(launchcheck_api PRIVATE launchcheck_limits launchcheck_devices launchcheck_driver launchcheck_logs
                      launchcheck_report)
target_include_directories(launchcheck_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(launchcheck_api INTERFACE cxx_std_17)
target_link_options(launchcheck_api PRIVATE ${self_contained} LINKER:--version-script=${api_exports})
# Its functions are only ever added to, so its name needs no version, and a wheel, which holds no links, one copy.
set_target_properties(launchcheck_api PROPERTIES OUTPUT_NAME launchcheck_api EXPORT_NAME launchcheck
                      LINK_DEPENDS ${api_exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
