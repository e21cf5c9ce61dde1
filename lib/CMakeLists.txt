# One target a folder. USES names the folders that it may include; LINKS its private libraries.
function(launchcheck_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
    add_library(launchcheck_${name} STATIC ${sources})
    set_target_properties(launchcheck_${name} PROPERTIES UNITY_BUILD ${LAUNCHCHECK_UNITY} UNITY_BUILD_BATCH_SIZE 0)
    list(TRANSFORM arg_USES PREPEND launchcheck_)
    target_link_libraries(launchcheck_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
endfunction()

launchcheck_library(model)
set_source_files_properties(model/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It sets fmt up in its own way.
target_include_directories(launchcheck_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(launchcheck_model SYSTEM PUBLIC ${FMT_INCLUDE_DIR})

launchcheck_library(errors USES model)
launchcheck_library(rules USES model errors)
launchcheck_library(devices USES model LINKS nlohmann_json::nlohmann_json)
launchcheck_library(logs USES model errors)
launchcheck_library(binary USES model LINKS ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE})
launchcheck_library(dryrun USES model binary)
launchcheck_library(check USES model rules binary dryrun)
launchcheck_library(report USES model LINKS nlohmann_json::nlohmann_json)
launchcheck_library(process USES model)
launchcheck_library(driver USES model errors process)
target_link_libraries(launchcheck_driver PUBLIC cuda_headers)
launchcheck_library(state USES model)
launchcheck_library(callsite USES model process LINKS ${BACKTRACE_ARCHIVE})
target_compile_definitions(launchcheck_callsite PRIVATE BACKTRACE_HEADER="${BACKTRACE_HEADER}")
launchcheck_library(watch USES model check driver state callsite report)

file(GLOB intercept_sources CONFIGURE_DEPENDS intercept/*.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map)
add_library(launchcheck_preload SHARED ${intercept_sources})
target_link_libraries(launchcheck_preload PRIVATE launchcheck_watch ${CMAKE_DL_LIBS})
target_link_options(launchcheck_preload PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,defs,-z,now,-z,nodelete)
set_target_properties(launchcheck_preload PROPERTIES OUTPUT_NAME launchcheck LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
