"""The plugin protocol, as docs/protocol.md describes it. Nothing here knows the format.

plugin_pb2 is generated: protoc -I sdk/proto/pluginpb --python_out=DIR --pyi_out=DIR plugin.proto
The copy here is from protoc 3.21, whose code any later protobuf package loads.
"""

import os
import queue
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import grpc
import plugin_pb2 as pb

PROGRESS_SECONDS = 0.1


class Refusal(Exception):
    """Ends a call with errors for the user."""

    def __init__(self, *diagnostics: pb.Diagnostic) -> None:
        self.diagnostics = diagnostics


class Call:
    """One running call."""

    def __init__(self, request: pb.Request) -> None:
        self.request = request
        self.result = pb.Result()
        self.cancelled = threading.Event()
        self.events: queue.SimpleQueue[pb.Event | None] = queue.SimpleQueue()
        self._bytes = 0
        self._last = time.monotonic()

    def progress(self, count: int) -> None:
        """Show that the call is alive, and end it if it has been cancelled."""
        if self.cancelled.is_set():
            raise Refusal(pb.Diagnostic(code="cancelled", message="the call was cancelled"))
        self._bytes += count
        if time.monotonic() - self._last >= PROGRESS_SECONDS:
            self._last = time.monotonic()
            self.events.put(pb.Event(progress=pb.Progress(bytes=self._bytes)))


Handler = Callable[[Call], None]


class Service:
    def __init__(self, description: pb.Description, handlers: Mapping[str, Handler]) -> None:
        self._running: dict[str, Call] = {}
        self._workers = ThreadPoolExecutor(64)
        self.methods = {
            "Describe": grpc.unary_unary_rpc_method_handler(lambda *_: description.SerializeToString()),
            "Cancel": grpc.unary_unary_rpc_method_handler(self._cancel, pb.CancelRequest.FromString),
        }
        for name, handler in handlers.items():
            self.methods[name] = grpc.unary_stream_rpc_method_handler(
                self._streamed(handler), pb.Request.FromString, pb.Event.SerializeToString
            )

    def _cancel(self, request: pb.CancelRequest, _: Any) -> bytes:
        if call := self._running.get(request.call):
            call.cancelled.set()
        return pb.CancelResponse().SerializeToString()

    def _streamed(self, handler: Handler) -> Callable[[pb.Request, Any], Iterator[pb.Event]]:
        def answer(request: pb.Request, context: Any) -> Iterator[pb.Event]:
            name = dict(context.invocation_metadata())["pipeline-call"]
            call = self._running[name] = Call(request)
            work = self._workers.submit(handler, call)
            work.add_done_callback(lambda _: call.events.put(None))
            try:
                yield from iter(call.events.get, None)
                work.result()
            except Refusal as refusal:
                call.result.diagnostics.extend(refusal.diagnostics)
            except OSError as error:
                call.result.diagnostics.add(code="io", message=str(error))
            finally:
                del self._running[name]
            yield pb.Event(result=call.result)

        return answer


def serve(description: pb.Description, handlers: Mapping[str, Handler]) -> NoReturn:
    """Offer calls, by their names in plugin.proto, until the runtime ends."""
    if os.environ.get("PIPELINE_PLUGIN") != "format":
        sys.exit(f"This is the {description.name} format plugin for pipeline, which starts it when it is needed.")
    folder = os.environ["PLUGIN_UNIX_SOCKET_DIR"]
    service = grpc.method_handlers_generic_handler("pipeline.plugin.v1.Format", Service(description, handlers).methods)
    server = grpc.server(ThreadPoolExecutor(128), [service], options=[("grpc.max_receive_message_length", -1)])
    server.add_insecure_port(f"unix:{folder}/socket")
    server.start()
    print(f"1|1|unix|{folder}/socket|grpc", flush=True)
    sys.stdin.read()
    shutil.rmtree(folder, ignore_errors=True)  # still there if the runtime died before it connected
    os._exit(0)
