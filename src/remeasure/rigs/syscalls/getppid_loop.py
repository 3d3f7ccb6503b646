"""A script that times `getppid`, the cheapest system call. It uses only the standard library, so it can run in a guest.

Each line of stdin is a number of seconds. The script makes calls for that long, and prints the seconds for one call.
"""

import os
import sys
import time

if __name__ == "__main__":
    call, batch = os.getppid, range(200)
    for line in sys.stdin:
        calls, seconds, began = 0, float(line), time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds or not calls:
            for _ in batch:
                call()
            calls += len(batch)
        print(elapsed / calls, flush=True)
