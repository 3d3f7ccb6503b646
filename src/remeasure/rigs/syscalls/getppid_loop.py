"""For each number of seconds that it is sent, make the cheapest system call for that long. It needs only Python."""

import os
import sys
import time

if __name__ == "__main__":
    call, batch = os.getppid, range(200)
    for line in sys.stdin:
        calls, seconds, began = 0, float(line), time.perf_counter()
        while (spent := time.perf_counter() - began) < seconds or not calls:
            for _ in batch:
                call()
            calls += len(batch)
        print(spent / calls, flush=True)
