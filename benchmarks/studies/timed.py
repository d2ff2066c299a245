"""Replicates that take a set number of milliseconds."""

import time


def generate(rng):
    return rng.normal()


def busy(data, ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        pass
    return {"estimate": data}


def idle(data, ms):
    time.sleep(ms / 1000)
    return {"estimate": data}
