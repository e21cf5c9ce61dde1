# What `cmake --install` lays out. Every path in it is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)

# In a wheel, the same tree goes below the prefix of the environment.
if(SKBUILD)
    set(root ${SKBUILD_DATA_DIR}/)
endif()
set(data ${root}${CMAKE_INSTALL_DATADIR})
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/launchcheck)

install(TARGETS launchcheck DESTINATION ${root}${CMAKE_INSTALL_BINDIR})
install(TARGETS launchcheck_preload launchcheck_api DESTINATION ${root}${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/lib/api/launchcheck DESTINATION ${root}${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${data}/doc/launchcheck)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${data}/doc/launchcheck)

function(install_manual kind name folder)
    add_custom_command(OUTPUT manual.${kind} DEPENDS launchcheck VERBATIM
                       COMMAND launchcheck --internal-manual ${kind} > manual.${kind})
    add_custom_target(${kind}_manual ALL DEPENDS manual.${kind})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manual.${kind} DESTINATION ${data}/${folder} RENAME ${name})
endfunction()
install_manual(man launchcheck.1 man/man1)
install_manual(bash launchcheck bash-completion/completions)
install_manual(zsh _launchcheck zsh/site-functions)

foreach(kind BINDIR LIBDIR INCLUDEDIR)
    file(RELATIVE_PATH ${kind}_from_package /${package} /${CMAKE_INSTALL_${kind}})
    file(RELATIVE_PATH ${kind}_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /${CMAKE_INSTALL_${kind}})
endforeach()
configure_file(launchcheck-config.cmake.in launchcheck-config.cmake @ONLY)
configure_file(launchcheck.pc.in launchcheck.pc @ONLY)
write_basic_package_version_file(launchcheck-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/launchcheck-config.cmake launchcheck-tests.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/launchcheck-config-version.cmake DESTINATION ${root}${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/launchcheck.pc DESTINATION ${root}${CMAKE_INSTALL_LIBDIR}/pkgconfig)
