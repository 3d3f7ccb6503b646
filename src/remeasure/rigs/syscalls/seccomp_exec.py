"""A script that executes a command under a slow seccomp filter, which allows every system call after some arithmetic.

Its arguments are the number of multiplications in the filter, the id of the process that may trace the command, and
the command itself. It uses only the standard library.
"""

import ctypes
import os
import struct
import sys

_MAX_MULTIPLICATIONS_PER_FILTER = 4000  # A filter holds at most 4,096 instructions, but a process may have several.
_SECCOMP, _SET_MODE_FILTER = 317, 1
_SPEC_ALLOW = 4  # Older kernels would otherwise turn on further mitigations, which cost time of their own.
_NO_NEW_PRIVS, _SET_PTRACER = 38, 0x59616D61

_INSTRUCTION = struct.Struct("HBBI")
# The kernel caches the verdict of a filter that reads none of the call's arguments, and then skips that filter.
_LOAD_AN_ARGUMENT = _INSTRUCTION.pack(0x20, 0, 0, 16)
# Each multiplication depends on the one before, so the CPU cannot overlap them, and a short filter takes a long time.
_MULTIPLY = _INSTRUCTION.pack(0x24, 0, 0, 77)
_ALLOW = _INSTRUCTION.pack(0x06, 0, 0, 0x7FFF0000)


def main(multiplications: int, tracer: int, command: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    zeros = [ctypes.c_ulong(0)] * 3
    libc.prctl(_SET_PTRACER, ctypes.c_ulong(tracer), *zeros)
    libc.prctl(_NO_NEW_PRIVS, ctypes.c_ulong(1), *zeros)
    for done in range(0, multiplications, _MAX_MULTIPLICATIONS_PER_FILTER):
        code = _LOAD_AN_ARGUMENT + _MULTIPLY * min(_MAX_MULTIPLICATIONS_PER_FILTER, multiplications - done) + _ALLOW
        buffer = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // _INSTRUCTION.size, ctypes.addressof(buffer))
        if libc.syscall(_SECCOMP, _SET_MODE_FILTER, _SPEC_ALLOW, program) != 0:
            sys.exit(f"The kernel refused a seccomp filter: {os.strerror(ctypes.get_errno())}")
    os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
