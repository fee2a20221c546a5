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
    # Your own runner, with a GPU and the CUDA Toolkit. For a CPU kernel, use ubuntu-24.04 and drop the condition.
    # With the toolkit and no GPU, add --device emulated to the check.
    runs-on: [self-hosted, linux]
    # This skips forks' pull requests. A fork can edit it, so also require approval for their workflows in the settings.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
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
