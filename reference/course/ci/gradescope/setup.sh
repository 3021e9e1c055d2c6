#!/usr/bin/env bash
# Gradescope runs this once, to build the autograder's image. In the course folder, pack it with:
#   zip -j autograder.zip ci/gradescope/* judge.toml "$(command -v podium)"
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
apt-get update
# For a course in Rust, install a Rust toolchain here too.
apt-get install --yes --no-install-recommends build-essential openmpi-bin libopenmpi-dev

cd "$(dirname "$0")"
if ! { chmod +x podium && ./podium --version; }; then
    echo 'The zip needs a podium that runs here. If its C library is too new, choose a later base image.' >&2
    exit 1
fi
