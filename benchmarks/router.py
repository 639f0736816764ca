"""A Zenoh router in a process of its own, as a stack's daemon has it. Prints its endpoint."""

import signal

from peppy_wire import Router

if __name__ == "__main__":
    with Router() as router:
        print(router.endpoint, flush=True)
        signal.pause()
