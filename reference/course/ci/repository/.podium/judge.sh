#!/bin/sh
# Judges this repository on public cases. Both pipelines run it from the repository's root.
# Add flags at the end, such as --suite full or --min-speedup 1.5.
set -eu

problem='{problem}'

if ! command -v podium >/dev/null; then
    if [ -f .podium/podium ]; then
        chmod +x .podium/podium
    elif [ -n "${PODIUM_GIT:-}" ]; then
        cargo install --locked --git "$PODIUM_GIT" --root .podium podium
    else
        echo 'There is no podium here. Commit a copy of it as .podium/podium, or set the' \
            'CI variable PODIUM_GIT to the address of its repository.' >&2
        exit 3
    fi
    PATH="$PWD/.podium:$PWD/.podium/bin:$PATH"
fi

if grep -rqsI --exclude-dir='.?*' 'include.*mpi\.h' . && ! command -v mpicc >/dev/null; then
    [ "$(id -u)" = 0 ] && as_root='env' || as_root='sudo'
    "$as_root" apt-get update
    "$as_root" apt-get install --yes --no-install-recommends openmpi-bin libopenmpi-dev
fi

exec podium judge "$problem" . --variants none \
    --report junit=podium-report/junit.xml \
    --report html=podium-report/report.html
