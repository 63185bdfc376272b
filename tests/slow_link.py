"""A TCP relay on loopback, whose way back from the server can be slowed or stopped."""

import contextlib
import socket
import threading
import time


class SlowLink:
    """`stall_at` stops the first connection after so many bytes; 0 stops all from the start."""

    def __init__(self, server, stall_at=None, bytes_per_second=None):
        self.server_port = int(server.address.rsplit(":", 1)[1])
        self.stall_at = stall_at
        self.bytes_per_second = bytes_per_second
        self.connections = 0
        self.bytes_sent = 0
        self.sockets = [socket.create_server(("127.0.0.1", 0))]
        self.address = f"127.0.0.1:{self.sockets[0].getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.sockets[0].accept()
                self.sockets.append(client)
                self.connections += 1
                if self.stall_at == 0:
                    continue
                server = socket.create_connection(("127.0.0.1", self.server_port))
                self.sockets.append(server)
                for way in [(client, server, False), (server, client, True)]:
                    threading.Thread(target=self.relay, args=way, daemon=True).start()

    def relay(self, source, sink, is_download):
        with contextlib.suppress(OSError):
            while data := source.recv(16384):
                if is_download:
                    self.bytes_sent += len(data)
                    if self.stall_at and self.bytes_sent > self.stall_at:
                        self.stall_at = None
                        return
                    if self.bytes_per_second:
                        time.sleep(len(data) / self.bytes_per_second)
                sink.sendall(data)
