file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(launchcheck_probes STATIC ${sources})
target_include_directories(launchcheck_probes PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(launchcheck_probes PUBLIC launchcheck_driver launchcheck_errors)
