"""The lock of work on a GPU that must not overlap with the same kind in another thread.

Waiting for the whole device ruins a graph that another thread is capturing, and two threads that
meet a new operator would both compile, check and time it. Hold this lock to do any of those.
A backward pass must never ask for it: all threads' backward passes share one thread for each
device, and the holder may be waiting for that one.
"""

import threading

device_lock = threading.RLock()
