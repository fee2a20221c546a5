"""Started by fp4check to host a Python kernel. Running a file puts the package beside it on the path."""

import os

# PyTorch's threads would spin between calls, on the cores that fp4check needs to make the next ones.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from fp4check._adapter._submission import main

main()
