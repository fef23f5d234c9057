"""A damaged file can hang or crash the library that parses it, so some formats are converted in a child process.

This is the child's side. `packing.convert_in_child` is the parent's.
"""

import sys
from collections.abc import Callable
from pathlib import Path

TOO_LARGE = 3


def serve(convert: Callable[[bytes, int], None], memory: Callable[[int], int]) -> None:
    """Gives `convert` the standard input, and the most bytes that it may write. `memory` says what those may cost."""
    data, most = sys.stdin.buffer.read(), int(sys.argv[1])
    _cap_memory(memory(most))
    try:
        convert(data, most)
    except MemoryError:
        sys.exit(TOO_LARGE)


def _cap_memory(more: int) -> None:
    """The sizes that a file declares may be false, so they cannot be trusted to bound memory."""
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or used + more < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (used + more, hard))
        # A core dump would hold patient data.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
