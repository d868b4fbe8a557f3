"""Without a GPU, the tests run the Triton kernels on CPU tensors in Triton's interpreter."""

import os
import shutil

# Triton reads this when it is first imported, which collecting any package's tests may cause.
if shutil.which("nvidia-smi") is None:
    os.environ.setdefault("TRITON_INTERPRET", "1")
