file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(launchcheck ${sources})
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)  # It only parses options, and is slow to compile.
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(launchcheck PRIVATE LAUNCHCHECK_VERSION="${PROJECT_VERSION}"
                           LAUNCHCHECK_LIBRARY_FOLDER="${library_folder}")
target_link_options(launchcheck PRIVATE ${self_contained})
target_link_libraries(launchcheck PRIVATE launchcheck_dryrun launchcheck_rules launchcheck_devices launchcheck_driver launchcheck_settings
                      launchcheck_logs launchcheck_probes CLI11::CLI11 ${ZLIB_ARCHIVE} ${CMAKE_DL_LIBS})
target_include_directories(launchcheck SYSTEM PRIVATE ${ZLIB_INCLUDE_DIR})
set_target_properties(launchcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(launchcheck launchcheck_preload)
