"""Give each test process its own Numba cache.

Two processes that compile one of orix's kernels at once can leave a cache that crashes on loading.
"""

import os
from pathlib import Path

if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / ".pytest_cache" / f"numba-{worker}")
