"""The loopback connection to `crossharness train`. Only the first process has one."""

import contextlib
import json
import os
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse


class Link:
    def __init__(self, port: int, token: str) -> None:
        self._port = port
        self._token = token

    @classmethod
    def from_environment(cls) -> "Link":
        return cls(int(os.environ["CROSSHARNESS_TRAIN_PORT"]), os.environ.pop("CROSSHARNESS_TRAIN_TOKEN"))

    def post(self, route: str, body: Mapping[str, object]) -> object:
        with contextlib.closing(self._connect()) as connection:
            return json.load(self._send(connection, route, body))

    def exit_with_caller(self) -> None:
        """Ends this process when the caller's does, even if that one was killed outright."""
        response = self._send(self._connect(), "watch", {})

        def wait() -> None:
            with contextlib.suppress(OSError, HTTPException):
                response.read()
            os._exit(1)

        threading.Thread(target=wait, daemon=True).start()

    def _connect(self) -> HTTPConnection:
        # Unlike urllib, this takes no proxy from the environment.
        return HTTPConnection("127.0.0.1", self._port)

    def _send(self, connection: HTTPConnection, route: str, body: Mapping[str, object]) -> HTTPResponse:
        connection.request("POST", f"/{route}", json.dumps(body), {"Authorization": f"Bearer {self._token}"})
        response = connection.getresponse()
        if response.status != HTTPStatus.OK:
            raise RuntimeError(f"crossharness refused /{route}: {response.read().decode()}")
        return response
