"""Serves moto on a free loopback port, and then writes its URL to a file. Arguments: FILE AUDIENCE"""

import logging
import os
import socket
import sys

from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug.serving import make_server


def is_from_this_user(connection, client):
    """moto checks no credentials, and holds the parameters that Stacks take from Secrets."""
    host = f"{int.from_bytes(socket.inet_aton(client[0]), sys.byteorder):08X}"
    near, far = f"{host}:{client[1]:04X}", f":{connection.getsockname()[1]:04X}"
    # A row can be missed while the table changes.
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6") * 3):
        with open(table) as rows:
            for row in map(str.split, rows):
                # A socket that has been closed shows as root's.
                if row[1].endswith(near) and row[2].endswith(far) and row[9] != "0":
                    return int(row[7]) == os.geteuid()
    return False


app = DomainDispatcherApplication(create_backend_app)
server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=MotoRequestHandler)
if sys.argv[2] == "owner" and os.path.exists("/proc/net/tcp"):
    server.verify_request = is_from_this_user
os.environ["MOTO_PORT"] = str(server.port)
# A line for each request would grow without end.
logging.getLogger("werkzeug").setLevel(logging.WARNING)
# moto imports a service on first use: that takes seconds, and is not safe in two threads at once.
for service in ("cloudformation", "iam", "s3", "sns", "sqs", "sts"):
    create_backend_app(service)

with open(sys.argv[1] + ".draft", "w") as draft:
    draft.write(f"http://127.0.0.1:{server.port}")
os.rename(draft.name, sys.argv[1])
server.serve_forever()
