"""Just enough of HTTP/2 to be a caller who floods a server, or who stalls."""

import socket
import struct

DATA, HEADERS, RESET, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8
END_STREAM, ACKNOWLEDGED, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE = 4
FIRST_WINDOW, LARGEST_FRAME = 65535, 16384
SERVICE = "/cubinet.v1.Cubinet/"


def field(number, content):
    """A field of a protobuf message that holds bytes, or another message."""
    size, prefix = len(content), [number << 3 | 2]
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + content


class RawCall:
    """One call on a connection of its own. It never opens its window, so a long answer stalls."""

    def __init__(self, address, path):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)))
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send_frame(SETTINGS, 0, 0)
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "test"}
        headers |= {"content-type": "application/grpc", "te": "trailers"}
        texts = [f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in headers.items()]
        self.send_frame(HEADERS, END_HEADERS, 1, "".join(texts).encode())
        # Of the connection and of the call.
        self.windows = [FIRST_WINDOW, FIRST_WINDOW]
        self.settings = {INITIAL_WINDOW_SIZE: FIRST_WINDOW}
        self.has_ended = False
        self.trailers = b""

    def send_frame(self, kind, flags, stream, payload=b""):
        head = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self.socket.sendall(head + payload)

    def read_frame(self):
        head = self.socket.recv(9, socket.MSG_WAITALL)
        if len(head) < 9:
            raise ConnectionResetError
        size = int.from_bytes(head[:3], "big")
        payload = self.socket.recv(size, socket.MSG_WAITALL) if size else b""
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        if kind == WINDOW_UPDATE:
            self.windows[stream] += int.from_bytes(payload, "big")
        elif kind == SETTINGS and not flags:
            before = self.settings[INITIAL_WINDOW_SIZE]
            self.settings.update(struct.iter_unpack(">HI", payload))
            self.windows[1] += self.settings[INITIAL_WINDOW_SIZE] - before
            self.send_frame(SETTINGS, ACKNOWLEDGED, 0)
        elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
            self.has_ended, self.trailers = True, payload

    def send(self, message):
        """Sends as much of it as the server takes, and gives that size."""
        sent = 0
        for part in [struct.pack(">BI", 0, len(message)), message]:
            rest = memoryview(part)
            while rest and not self.has_ended:
                size = min(*self.windows, LARGEST_FRAME, len(rest))
                if size <= 0:
                    self.read_frame()
                    continue
                self.send_frame(DATA, 0, 1, bytes(rest[:size]))
                rest, sent = rest[size:], sent + size
                self.windows = [window - size for window in self.windows]
        if not self.has_ended:
            self.send_frame(DATA, END_STREAM, 1)
        return sent

    def finish(self):
        while not self.has_ended:
            self.read_frame()
        self.socket.close()
        return self.trailers


def stalled_download(address, digest):
    call = RawCall(address, SERVICE + "Fetch")
    call.send(field(1, digest.encode()))
    return call
