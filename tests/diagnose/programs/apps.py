"""Small programs with ordinary faults. Each prints a line for every job that it has done."""

import ctypes
import fcntl
import hashlib
import http.client
import mmap
import os
import queue
import random
import resource
import signal
import socket
import sqlite3
import socketserver
import sys
import threading
import time
from collections.abc import Callable

MIB = 1 << 20
# None outlives a runner that was killed.
LIFE_S = 120


def main(job: Callable[..., None]) -> None:
    signal.alarm(LIFE_S)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    job(*sys.argv[1:])


def done() -> None:
    os.write(1, b"\n")


def compute(ms: float) -> None:
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(n * n for n in range(500))


def worker(work_ms: str = "5", pause_ms: str = "0") -> None:
    while True:
        compute(float(work_ms))
        done()
        if float(pause_ms):
            time.sleep(float(pause_ms) / 1000)


def hasher() -> None:
    while True:
        hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 20000)
        done()


def threads(count: str) -> None:
    for _ in range(int(count) - 1):
        threading.Thread(target=worker).start()
    worker()


def notifier(count: str) -> None:
    """Its threads keep their shared lock while they wait for a rate limit."""
    lock = threading.Lock()

    def notify() -> None:
        while True:
            with lock:
                time.sleep(0.05)
            done()
            time.sleep(0.001)

    for _ in range(int(count)):
        threading.Thread(target=notify).start()


def pool(size: str, sleep_ms: str = "0") -> None:
    """Gives its threads a small job ten times a second."""
    jobs: queue.Queue[float] = queue.Queue()

    def serve() -> None:
        while True:
            compute(jobs.get())
            time.sleep(float(sleep_ms) / 1000)
            done()

    for _ in range(int(size)):
        threading.Thread(target=serve).start()
    while True:
        jobs.put(1)
        time.sleep(0.1)


def locker(kind: str, hold_ms: str, *paths: str) -> None:
    """Takes the locks in order, with flock or lockf."""
    lock = getattr(fcntl, kind)
    files = [open(path, "a") for path in paths]
    while True:
        for file in files:
            lock(file, fcntl.LOCK_EX)
            done()
            time.sleep(float(hold_ms) / 1000)
        for file in files:
            lock(file, fcntl.LOCK_UN)
        time.sleep(0.005)


def sql_writer(path: str, hold_ms: str) -> None:
    """Keeps each transaction open for so long."""
    database = sqlite3.connect(path, timeout=3600, isolation_level=None)
    database.execute("pragma synchronous = off")
    while True:
        database.execute("begin exclusive")
        done()
        time.sleep(float(hold_ms) / 1000)
        database.execute("commit")
        time.sleep(0.005)


def connect(address: str, timeout_s: float | None = None) -> socket.socket:
    """`address` is a port on loopback, or the path of a Unix socket."""
    if address.isdigit():
        return socket.create_connection(("127.0.0.1", int(address)), timeout_s)
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(address)
    return peer


def fetch(address: str, timeout_s: float | None = None) -> None:
    connection = http.client.HTTPConnection("localhost")
    with connect(address, timeout_s) as connection.sock:
        connection.request("GET", "/")
        connection.getresponse().read()


def backend(address: str, step: str = "none", argument: str = "0", backlog: str = "128") -> None:
    """Serves one request at a time. Its step for each is to sleep, compute or fetch."""
    steps: dict[str, Callable[[], None]] = {
        "none": lambda: None, "sleep": lambda: time.sleep(float(argument) / 1000),
        "compute": lambda: compute(float(argument)), "fetch": lambda: fetch(argument)}

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while self.rfile.readline().strip():
                pass
            steps[step]()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n")

    socketserver.TCPServer.request_queue_size = int(backlog)
    socketserver.TCPServer.allow_reuse_address = True
    server = (socketserver.TCPServer(("127.0.0.1", int(address)), Handler) if address.isdigit()
              else socketserver.UnixStreamServer(address, Handler))
    done()
    server.serve_forever()


def browser(address: str, pause_ms: str = "10", users: str = "1", timeout_s: str = "60") -> None:
    def browse() -> None:
        while True:
            try:
                fetch(address, float(timeout_s))
                done()
            except (OSError, http.client.HTTPException) as error:
                print(error, file=sys.stderr)
            time.sleep(float(pause_ms) / 1000)

    for _ in range(int(users) - 1):
        threading.Thread(target=browse).start()
    browse()


def cache_client(port: str, pause_ms: str = "2") -> None:
    cache = connect(port).makefile("rwb", buffering=0)
    while True:
        cache.write(b"INCR visits\r\n")
        cache.read(100)
        done()
        time.sleep(float(pause_ms) / 1000)


def producer() -> None:
    """Writes records to descriptor 3."""
    with open(3, "wb", buffering=0) as records:
        while True:
            records.write(b"x" * 8191 + b"\n")
            done()
            time.sleep(0.002)


def consumer(pause_ms: str) -> None:
    for _ in sys.stdin.buffer:
        time.sleep(float(pause_ms) / 1000)


def journal(path: str, mode: str) -> None:
    """Appends records, and makes each durable if `mode` is "sync"."""
    with open(path, "wb", buffering=0) as file:
        for number in range(sys.maxsize):
            compute(0.05)
            file.write(b"record %d\n" % number)
            if mode == "sync":
                os.fsync(file.fileno())
            done()


def exporter(path: str) -> None:
    """Writes 25 MiB a second, past the page cache."""
    block = mmap.mmap(-1, MIB // 4)
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    for number in range(sys.maxsize):
        os.pwrite(fd, block, number % 64 * len(block))
        done()
        time.sleep(0.01)


def searcher(path: str, mib: str) -> None:
    """Builds an index, and looks up random keys in it."""
    with open(path, "w+b") as file:
        for _ in range(int(mib)):
            file.write(b"k" * MIB)
        file.flush()
        os.fsync(file.fileno())
        index = mmap.mmap(file.fileno(), 0)
    index.madvise(mmap.MADV_RANDOM)
    while True:
        sum(index[random.randrange(len(index))] for _ in range(200))
        done()
        time.sleep(0.002)


def leaker(kib: str, pause_ms: str) -> None:
    sessions = []
    while True:
        sessions.append(b"s" * (int(kib) << 10))
        done()
        time.sleep(float(pause_ms) / 1000)


def crasher() -> None:
    time.sleep(0.3)
    ctypes.string_at(0)


def misconfigured() -> None:
    time.sleep(0.3)
    sys.exit("cannot reach the database")


def forgetful(kind: str, argument: str) -> None:
    """Never closes the files or the connections that it opens, or never deletes what it writes."""
    kept: list[object] = []
    while True:
        try:
            if kind == "spool":
                with open(argument, "ab") as file:
                    file.write(b"m" * 65536)
            else:
                kept.append(open(argument) if kind == "files" else connect(argument))
            done()
        except OSError as error:
            print(error, file=sys.stderr)
        time.sleep(0.02)


def acceptor(port: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    done()
    clients = []
    while True:
        clients.append(listener.accept())


def forker() -> None:
    """Starts a child for each job, and never reaps one."""
    while True:
        try:
            if os.fork() == 0:
                os._exit(0)
            done()
        except OSError as error:
            print(error, file=sys.stderr)
        time.sleep(0.02)


def poller(how: str) -> None:
    """Waits for a message that another thread sends twice a second."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    flag = threading.Event()

    def send() -> None:
        while True:
            time.sleep(0.5)
            theirs.send(b"m")
            flag.set()

    threading.Thread(target=send).start()
    while True:
        while how == "yield" and not flag.is_set():
            os.sched_yield()
        flag.clear()
        try:
            ours.recv(100)
            done()
        except BlockingIOError:
            pass
