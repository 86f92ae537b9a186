"""Several datagrams in one system call, so that a kill cannot come between them. Python has no sendmmsg."""

import ctypes
import socket


class _Buffer(ctypes.Structure):  # struct iovec
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class _Header(ctypes.Structure):  # struct msghdr
    _fields_ = (
        ("name", ctypes.c_void_p),
        ("name_size", ctypes.c_uint),
        ("buffers", ctypes.POINTER(_Buffer)),
        ("buffer_count", ctypes.c_size_t),
        ("control", ctypes.c_void_p),
        ("control_size", ctypes.c_size_t),
        ("flags", ctypes.c_int),
    )


class _Message(ctypes.Structure):  # struct mmsghdr
    _fields_ = (("header", _Header), ("sent_size", ctypes.c_uint))


def send_together(end: socket.socket, datagrams: list[bytes]) -> int:
    """How many of them the connected socket took."""
    buffers = [ctypes.pointer(_Buffer(data, len(data))) for data in datagrams]
    messages = (_Message * len(buffers))(*(_Message(_Header(buffers=it, buffer_count=1)) for it in buffers))
    return max(0, int(ctypes.CDLL(None).sendmmsg(end.fileno(), messages, len(buffers), 0)))
