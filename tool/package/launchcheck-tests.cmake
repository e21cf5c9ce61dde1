# launchcheck_wrap_tests([OPTION...])
#
# From here on, in this directory and those added below it, each add_test runs its command under
# `launchcheck run OPTION...`. So does gtest_discover_tests, for executables that are added later.

function(launchcheck_wrap_tests)
    get_target_property(command launchcheck::command IMPORTED_LOCATION)
    set(_launchcheck_prefix "${command}" run ${ARGN} -- PARENT_SCOPE)
    # These two are what GoogleTest's module looks at.
    if(CMAKE_VERSION VERSION_LESS 3.29)
        set(CMAKE_CROSSCOMPILING_EMULATOR "${command}" run ${ARGN} -- PARENT_SCOPE)
    else()
        set(CMAKE_TEST_LAUNCHER "${command}" run ${ARGN} -- PARENT_SCOPE)
    endif()
    get_property(is_defined GLOBAL PROPERTY LAUNCHCHECK_WRAPS_TESTS)
    if(is_defined)
        return()
    endif()
    set_property(GLOBAL PROPERTY LAUNCHCHECK_WRAPS_TESTS TRUE)

    # CMake has no way to change a test's command once it is added, and TEST_LAUNCHER, which is new in 3.29, passes
    # over commands that are not targets. Defining add_test again keeps the original as _add_test.
    function(add_test)
        set(is_named FALSE)
        set(command_at 1)
        if(ARGV0 STREQUAL "NAME")
            set(is_named TRUE)
            set(command_at -1)
        endif()
        set(words "")
        math(EXPR last "${ARGC} - 1")
        foreach(i RANGE ${last})
            set(word "${ARGV${i}}")
            if(i EQUAL command_at AND _launchcheck_prefix)
                foreach(each IN LISTS _launchcheck_prefix)
                    string(APPEND words " [==[${each}]==]")
                endforeach()
                # The target may not exist yet.
                if(is_named AND word MATCHES "^[A-Za-z0-9_.+:-]+$")
                    set(exists "$<TARGET_EXISTS:${word}>")
                    set(file "$<TARGET_FILE:$<IF:${exists},${word},launchcheck::command>>")
                    set(word "$<IF:${exists},${file},${word}>")
                endif()
            elseif(command_at EQUAL -1 AND word STREQUAL "COMMAND")
                math(EXPR command_at "${i} + 1")
            endif()
            # Brackets keep empty words and semicolons as they are.
            string(APPEND words " [==[\n${word}]==]")
        endforeach()
        cmake_language(EVAL CODE "_add_test(${words})")
    endfunction()
endfunction()
