"""Web servers on loopback: a base, and mocks of S3 and of a static site."""

import contextlib
import http.server
import threading
import time
from collections import namedtuple
from urllib.parse import parse_qsl, unquote, urlsplit

Asked = namedtuple("Asked", "method path query headers body")
# With `cut_at`, the connection closes after so many bytes of the body.
Reply = namedtuple("Reply", "status body headers cut_at", defaults=[b"", {}, None])


class MockWeb(http.server.ThreadingHTTPServer):
    """`meddle` may answer a request in place of `answer`. `asked` has them all."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, answer=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer or self.answer
        self.meddle = lambda asked: None
        self.asked = []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # S3 reads a plain + as a space.
        path = unquote(url.path.replace("+", " "))
        asked = Asked(self.command, path, dict(parse_qsl(url.query)), self.headers, body)
        self.server.asked.append(asked)
        reply = self.server.meddle(asked) or self.server.answer(asked)
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.cut_at])
        self.close_connection = reply.cut_at is not None

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def s3_error(status, code, **headers):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode(), headers)


class MockS3(MockWeb):
    """The bucket "b". With `write_interval`, it refuses quicker writes to one key, as R2 does."""

    def __init__(self):
        super().__init__()
        self.objects = {}
        self.write_interval = 0
        self.written_at = {}
        self.throttled = []

    def answer(self, asked):
        key = asked.path.removeprefix("/b/")
        if "list-type" in asked.query:
            keys = [key for key in sorted(self.objects) if key.startswith(asked.query["prefix"])]
            return Reply(200, f"<R>{''.join(f'<Key>{key}</Key>' for key in keys)}</R>".encode())
        if asked.method == "PUT":
            if time.monotonic() < self.written_at.get(key, 0) + self.write_interval:
                self.throttled.append(key)
                return s3_error(429, "TooManyRequests")
            self.written_at[key] = time.monotonic()
            self.objects[key] = asked.body
            return Reply(200)
        if asked.method == "DELETE":
            self.objects.pop(key, None)
            return Reply(204)
        return Reply(200, self.objects[key]) if key in self.objects else s3_error(404, "NoSuchKey")


class StaticSite(MockWeb):
    def __init__(self, folder, tls=None):
        self.folder = folder
        self.knows_ranges = True
        super().__init__(tls=tls)

    def answer(self, asked):
        path = self.folder / asked.path.lstrip("/")
        if not path.is_file():
            return Reply(404, b"<html>Not found</html>")
        if self.knows_ranges and "Range" in asked.headers:
            start = int(asked.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            size = path.stat().st_size
            whereabouts = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
            return Reply(206, path.read_bytes()[start:], whereabouts)
        return Reply(200, path.read_bytes())
