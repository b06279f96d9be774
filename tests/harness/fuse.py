"""A FUSE mount of one file, whose server can take requests and leave them unanswered."""

import contextlib
import ctypes
import errno
import multiprocessing
import os
import stat
import struct

import pytest

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH = 1, 2, 3, 14, 15, 17, 18, 25
INIT, INTERRUPT, BATCH_FORGET = 26, 36, 42
MNT_DETACH = 2
LIBC = ctypes.CDLL(None, use_errno=True)


class OneFileMount:
    """Each name in `directory` is a program with that content. Setting `hung` stops answers."""

    def __init__(self, directory, content):
        self.directory, self.content = bytes(directory), content
        processes = multiprocessing.get_context("fork")
        self.hung = processes.Event()
        try:
            self.device = os.open("/dev/fuse", os.O_RDWR)
        except OSError as error:
            pytest.skip(f"no FUSE here: {error}")
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0".encode()
        if LIBC.mount(b"test", self.directory, b"fuse", 0, options) != 0:
            os.close(self.device)
            pytest.skip(f"FUSE cannot be mounted here: {os.strerror(ctypes.get_errno())}")
        # Not a thread: starting a program from the mount holds the interpreter's lock.
        self.server = processes.Process(target=self.serve, daemon=True)
        self.server.start()
        os.close(self.device)

    def close(self):
        self.server.kill()
        self.server.join()
        LIBC.umount2(self.directory, MNT_DETACH)

    def attributes(self, node):
        mode = (stat.S_IFDIR if node == 1 else stat.S_IFREG) | 0o755
        return struct.pack("6Q10I", node, len(self.content), *[0] * 7, mode, 1, *[0] * 5)

    def answer(self, kind, node, body):
        if kind == INIT:
            return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096)
        if kind == LOOKUP:
            return struct.pack("4Q2I", 2, *[0] * 5) + self.attributes(2)
        if kind == GETATTR:
            return bytes(16) + self.attributes(node)
        if kind == READ:
            _, offset, size = struct.unpack_from("QQI", body)
            return self.content[offset:offset + size]
        return {OPEN: struct.pack("QII", 0, 2, 0), STATFS: bytes(80), RELEASE: b"",
                FLUSH: b""}.get(kind)

    def serve(self):
        while True:
            request = os.read(self.device, 1 << 20)
            _, kind, unique, node = struct.unpack_from("IIQQ", request)
            if self.hung.is_set() or kind in (FORGET, BATCH_FORGET, INTERRUPT):
                continue
            reply = self.answer(kind, node, request[40:])
            status, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
            with contextlib.suppress(FileNotFoundError):  # the request was withdrawn
                os.write(self.device, struct.pack("IiQ", 16 + len(reply), status, unique) + reply)
