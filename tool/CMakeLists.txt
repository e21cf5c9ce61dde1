file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(launchcheck ${sources})
target_compile_definitions(launchcheck PRIVATE LAUNCHCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(launchcheck PRIVATE launchcheck_check launchcheck_devices launchcheck_driver launchcheck_report
                      launchcheck_logs launchcheck_probes CLI11::CLI11 ${CMAKE_DL_LIBS})
set_target_properties(launchcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(launchcheck launchcheck_preload)
