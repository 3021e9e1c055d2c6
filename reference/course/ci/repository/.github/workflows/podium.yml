# Judges every push. The verdict shows as an annotation and in the run's summary.
# Give this workflow no secret: whoever can push can print it.
name: podium

on:
  push:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: podium-${{ github.ref }}
  cancel-in-progress: true

jobs:
  judge:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Allow the sandbox's user namespaces
        if: runner.environment == 'github-hosted'
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Judge
        run: sh .podium/judge.sh
        env:
          PODIUM_GIT: ${{ vars.PODIUM_GIT }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: podium-report
          path: podium-report
