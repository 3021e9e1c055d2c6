# podium's build step for CMake, which takes two commands. It runs in the project's folder.
# Usage: cmake [-DARCH=sm_90] [-DTARGET=NAME] -P podium_build.cmake
cmake_minimum_required(VERSION 3.14)
set(top "${CMAKE_CURRENT_SOURCE_DIR}")
set(binary "${top}/podium-build")

# The project starts at its highest CMakeLists.txt.
file(GLOB_RECURSE manifests RELATIVE "${top}" "CMakeLists.txt")
set(highest "")
foreach(manifest IN LISTS manifests)
    string(LENGTH "${manifest}" length)
    if(NOT highest OR length LESS shortest)
        set(highest "${manifest}")
        set(shortest ${length})
    endif()
endforeach()
get_filename_component(source "${top}/${highest}" DIRECTORY)

# An editor asks for the version that it came with, whatever the project needs.
if(highest)
    file(READ "${top}/${highest}" text)
    if(text MATCHES "(cmake_minimum_required *\\( *VERSION +)([0-9]+\\.[0-9]+(\\.[0-9]+)?)")
        if(CMAKE_MATCH_2 VERSION_GREATER CMAKE_VERSION)
            set(installed "${CMAKE_MAJOR_VERSION}.${CMAKE_MINOR_VERSION}")
            string(REPLACE "${CMAKE_MATCH_0}" "${CMAKE_MATCH_1}${installed}" text "${text}")
            file(WRITE "${top}/${highest}" "${text}")
        endif()
    endif()
endif()

# Without a network, Open MPI's mpicc prints a warning that FindMPI takes for compiler flags.
set(ENV{OMPI_MCA_if} "^posix_ipv4")

# The folder moves after the build, so a program must find its libraries by a relative path.
set(options -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON
    "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${binary}/bin" "-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=${binary}/bin"
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 --no-warn-unused-cli -Wno-dev -Wno-deprecated)
if(ARCH)
    string(REPLACE "sm_" "-DCMAKE_CUDA_ARCHITECTURES=" architecture "${ARCH}")
    list(APPEND options "${architecture}")
endif()
set(chosen "")
if(DEFINED TARGET AND NOT "${TARGET}" STREQUAL "")
    set(chosen --target "${TARGET}")
endif()

execute_process(COMMAND "${CMAKE_COMMAND}" -S "${source}" -B "${binary}" ${options} OUTPUT_QUIET RESULT_VARIABLE failed)
if(NOT failed)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${binary}" ${chosen} RESULT_VARIABLE failed)
endif()
if(failed)
    message(FATAL_ERROR "the build failed")
endif()
# It holds the programs with which CMake tests the compiler.
file(REMOVE_RECURSE "${binary}/CMakeFiles")
