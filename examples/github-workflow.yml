# Copy this to .github/workflows/, and set the URL and the kernel's path.
name: fp4check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  FP4CHECK_URL: https://example.com/REPLACE-ME/fp4check.git
  KERNEL: src/my_kernel.cu

jobs:
  check:
    # It has no GPU, so CUDA kernels are emulated. On a runner of your own with a GPU, leave out the compiler's step,
    # and require approval for the workflows of forks.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - name: Install the CUDA compiler
        run: |
          wget -q -P "$RUNNER_TEMP" https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64/cuda-keyring_1.1-1_all.deb
          sudo dpkg -i "$RUNNER_TEMP/cuda-keyring_1.1-1_all.deb"
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends cuda-{nvcc,cudart-dev,cupti-dev}-13-0
          echo /usr/local/cuda-13.0/bin >>"$GITHUB_PATH"
      - name: Install PyTorch, for a Python kernel
        if: endsWith(env.KERNEL, '.py')
        run: |
          sudo apt-get install -y -qq --no-install-recommends python3-dev libcu{blas,sparse,solver}-dev-13-0
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet torch==2.11.0 ninja numpy
          echo "FP4CHECK_PYTHON=$RUNNER_TEMP/venv/bin/python3" >>"$GITHUB_ENV"
      - name: Build fp4check
        run: |
          git clone --depth 1 "$FP4CHECK_URL" "$RUNNER_TEMP/fp4check"
          "$RUNNER_TEMP/fp4check/run" --version
          echo "$RUNNER_TEMP/fp4check/build/bin" >>"$GITHUB_PATH"
      - name: Check the kernel
        # Add --baseline FILE to fail on new findings alone.
        run: >-
          fp4check check "$KERNEL" --markdown "$GITHUB_STEP_SUMMARY"
          --html findings/report.html --junit findings/junit.xml --out findings
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: fp4check-findings
          path: findings
