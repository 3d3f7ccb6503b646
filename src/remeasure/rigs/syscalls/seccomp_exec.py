"""Become a command, behind a seccomp filter that allows every system call but takes its time. It needs only Python.

Its arguments are the filter's multiplications, the process that may trace it, and the command.
"""

import ctypes
import os
import struct
import sys

_LONGEST = 4000  # A filter holds 4,096 instructions, and filters stack.
_SECCOMP, _SET_MODE_FILTER = 317, 1
_SPEC_ALLOW = 4  # Older kernels would otherwise turn on further mitigations, which cost time of their own.
_NO_NEW_PRIVS, _SET_PTRACER = 38, 0x59616D61

_INSTRUCTION = struct.Struct("HBBI")
_LOAD_AN_ARGUMENT = _INSTRUCTION.pack(0x20, 0, 0, 16)  # Without it, the kernel would remember the answer.
_MULTIPLY = _INSTRUCTION.pack(0x24, 0, 0, 77)  # Each waits for the last, so a little code takes a long time.
_ALLOW = _INSTRUCTION.pack(0x06, 0, 0, 0x7FFF0000)


def main(multiplications: int, tracer: int, command: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    zeros = [ctypes.c_ulong(0)] * 3
    libc.prctl(_SET_PTRACER, ctypes.c_ulong(tracer), *zeros)
    libc.prctl(_NO_NEW_PRIVS, ctypes.c_ulong(1), *zeros)
    for done in range(0, multiplications, _LONGEST):
        code = _LOAD_AN_ARGUMENT + _MULTIPLY * min(_LONGEST, multiplications - done) + _ALLOW
        held = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // _INSTRUCTION.size, ctypes.addressof(held))
        if libc.syscall(_SECCOMP, _SET_MODE_FILTER, _SPEC_ALLOW, program) != 0:
            sys.exit(f"The kernel refused a seccomp filter: {os.strerror(ctypes.get_errno())}")
    os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
