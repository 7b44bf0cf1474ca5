"""Acts as an agent or its background job. It runs each line of Python that it is sent, and then answers."""

import ctypes
import json
import mmap
import os
import sqlite3
import subprocess
import sys

jobs: dict[str, subprocess.Popen[str]] = {}


def sh(command: str) -> None:
    subprocess.run(["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)


def tell(job: str, code: str) -> None:
    if job not in jobs:
        command = ["bash", "-c", 'exec "$0" "$1"', sys.executable, __file__]
        jobs[job] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    to_job, from_job = jobs[job].stdin, jobs[job].stdout
    assert to_job and from_job
    print(json.dumps(code), file=to_job, flush=True)
    answer = from_job.readline().strip()
    if answer != "ok":
        raise RuntimeError(answer)


def write(path: str, text: str, mode: str = "w") -> None:
    with open(path, mode) as file:
        file.write(text)


def save(path: str, text: str) -> None:
    write(path + ".tmp", text)
    os.rename(path + ".tmp", path)


def database(path: str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None)


def mapped(path: str) -> ctypes.Array[ctypes.c_char]:
    """Maps a file and closes its descriptor.

    Python's own `mmap` keeps a descriptor, which would hide whether guard sees the mapping itself.
    """
    call = ctypes.CDLL(None).mmap
    call.restype = ctypes.c_ssize_t
    with open(path, "r+b") as file:
        size = os.fstat(file.fileno()).st_size
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = call(None, ctypes.c_size_t(size), access, mmap.MAP_SHARED, file.fileno(), ctypes.c_long(0))
    if address == -1:
        raise OSError("cannot map it")
    return (ctypes.c_char * size).from_address(address)


def poke(memory: ctypes.Array[ctypes.c_char], text: bytes) -> None:
    """Writes `text` into a mapping by reading it from a pipe.

    If the file has shrunk, the kernel then returns an error, where a direct write would raise SIGBUS.
    """
    source, sink = os.pipe()
    os.write(sink, text[: len(memory)])
    os.close(sink)
    with open(source, "rb", 0) as pipe:
        pipe.readinto(memory)


for line in sys.stdin:
    try:
        exec(json.loads(line))
        print("ok", flush=True)
    except Exception as error:
        print(repr(error), flush=True)
for job in jobs.values():
    job.communicate()
