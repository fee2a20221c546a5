name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  # The three parts of .ci/run, and ci/consumers.
  cpu:
    strategy:
      fail-fast: false
      matrix:
        script: [lint, test, fuzz, consumers]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CCACHE_MAXSIZE: 500M
      CMAKE_ARGS: -DFP4CHECK_CCACHE=ON # For the wheel, which is built without a preset.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # A saved cache cannot change, so each commit saves its own and starts from the latest.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/fp4check/lint
          key: ${{ matrix.script }}-${{ github.sha }}
          restore-keys: ${{ matrix.script }}-
      - run: ci/${{ matrix.script }}

  # It needs a runner with the label `gpu`, the driver and the CUDA Toolkit. Set the repository variable GPU_RUNNER to
  # true once there is one. A fork can edit the condition below in its pull request, so also require approval for
  # outside contributors' workflows in the repository's settings.
  gpu:
    if: >-
      vars.GPU_RUNNER == 'true' &&
      (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ci/gpu
