import os
import subprocess
import sys

SCRIPT = """
import os
from dedal.runtime.caches import keep_freed_memory
for wanted in True, False:
    keep_freed_memory(wanted)
    print(os.getenv("MALLOC_ARENA_MAX"), os.getenv("MALLOC_MMAP_MAX_"))
"""


def test_a_users_own_memory_settings_stand():
    settings = {k: v for k, v in os.environ.items() if "MALLOC" not in k} | {"MALLOC_ARENA_MAX": "4"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=settings, text=True)
    assert printed.splitlines() == ["4 0", "4 None"]
