"""Serves moto on a free loopback port, and then writes its URL to a file. Argument: FILE"""

import logging
import os
import sys

from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug.serving import make_server

app = DomainDispatcherApplication(create_backend_app)
server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=MotoRequestHandler)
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
