#!/bin/sh
# Stands on the PATH under each compiler's name, and adds flags to whatever a build asks of that
# compiler. So a Makefile or a CMake project is instrumented without being changed.
#   PODIUM_PATH     the PATH that leads to the real compilers
#   PODIUM_PURPOSE  lines, sanitizers or races
#   PODIUM_FLAGS    the flags to add
#   PODIUM_REPORTS  where to leave the vectoriser's reports and the lists of compiled files
set -f
name=${0##*/}
PATH=$PODIUM_PATH
[ "$name" = strip ] && exit 0

compiler=$name
if [ "$PODIUM_PURPOSE" = races ]; then
    export OMPI_CC=clang OMPI_CXX=clang++ MPICH_CC=clang MPICH_CXX=clang++
    case $name in
    mpi* | *fort* | *flang* | ifx* | rustc) ;;
    *++* | icp*) compiler=clang++ ;;
    *) compiler=clang ;;
    esac
fi

builds=
sources=
level=-O0
for word; do
    shift
    case $PODIUM_PURPOSE:$word in
    *:-s | *:-Wl,-s | *:-Wl,--strip-* | *:-fopt-info* | races:-lgomp) continue ;;
    races:-static | races:-fsanitize=* | sanitizers:-static | sanitizers:-fsanitize=thread) continue ;;
    *:-O*) level=$word ;;
    *:-*) ;;
    *.[cCfF] | *.cc | *.cpp | *.cxx | *.c++ | *.[fF][09][0358] | *.for | *.ftn)
        builds=yes
        sources="$sources$word
"
        ;;
    *:?*.* | *:@*) builds=yes ;;
    esac
    set -- "$@" "$word"
done
# A question, such as --version, gets the compiler's own answer.
[ "$builds" ] || exec "$compiler" "$@"
[ "$name" = rustc ] && exec rustc "$@" -C debuginfo=1 -C strip=none
# shellcheck disable=SC2086 # The flags are several words.
set -- "$@" $PODIUM_FLAGS
case $PWD/$sources in
*/CMakeFiles/* | */share/cmake*) exec "$compiler" "$@" ;; # CMake is testing the compiler.
esac

folder=$HOME/$PODIUM_REPORTS
mkdir -p "$folder"
printf %s "$sources" >>"$folder/podium-compiled.txt"
[ "$PODIUM_PURPOSE" = lines ] || exec "$compiler" "$@"

[ "$level" = -O0 ] && printf %s "$sources" >>"$folder/podium-unoptimised.txt"
report=$folder/$name-$$.vectoriser.txt
case $("$compiler" --version 2>&1) in
*clang*)
    "$compiler" "$@" -Qunused-arguments -Rpass=loop-vectorize -Rpass-missed=loop-vectorize \
        -Rpass-analysis=loop-vectorize -fno-caret-diagnostics -fno-color-diagnostics 2>>"$report" && exit 0
    grep -v ': remark: ' "$report" >&2
    exit 1
    ;;
# gcc appends to the file, so one command may compile several sources.
*"Free Software Foundation"*) exec "$compiler" "$@" "-fopt-info-vec-optimized-missed=$report" ;;
*) exec "$compiler" "$@" ;;
esac
