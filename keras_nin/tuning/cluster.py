"""A chief and its workers, each of which stops when the other side has gone.

keras-tuner's own chief waits without end, and its workers for an hour, so this drives its private service directly.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import grpc
import keras_tuner
from google.protobuf.message import Message
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_chief import OracleServicer
from keras_tuner.src.distribute.oracle_client import OracleClient

from keras_nin.tuning.search import STAMP, Search, Trial

# In seconds: how long each side waits for the other to start, and how long a silence means that it has gone.
START_PATIENCE = 300.0
SILENCE = 30.0
HEARTBEAT = 2.0


def _address() -> str:
    return f"{os.environ['KERASTUNER_ORACLE_IP']}:{os.environ['KERASTUNER_ORACLE_PORT']}"


class _Chief(OracleServicer):
    """A worker's heartbeat is a request for the trial that it is running, or for the space while it gets ready."""

    def __init__(self, oracle: keras_tuner.Oracle) -> None:
        super().__init__(oracle)
        self.deadline = time.monotonic() + START_PATIENCE

    def _heard(self) -> None:
        self.deadline = time.monotonic() + SILENCE

    def GetSpace(self, request: Message, context: grpc.ServicerContext) -> Message:
        self._heard()
        return super().GetSpace(request, context)

    def GetTrial(self, request: Message, context: grpc.ServicerContext) -> Message:
        self._heard()
        return super().GetTrial(request, context)


def run_chief(oracle: keras_tuner.Oracle) -> None:
    """Hand out trials until all are done."""
    chief = _Chief(oracle)
    server = grpc.server(ThreadPoolExecutor(1))
    protos.get_service_grpc().add_OracleServicer_to_server(chief, server)
    server.add_insecure_port(_address())
    server.start()
    try:
        while time.monotonic() < chief.deadline:
            if chief.stop_triggered and not oracle.ongoing_trials and not oracle.tuner_ids:
                return
            time.sleep(0.1)
    finally:
        server.stop(grace=1).wait()
    if oracle.ongoing_trials or (len(oracle.end_order) < oracle.max_trials and not chief.stop_triggered):
        raise TimeoutError(
            f"No worker is in touch at {_address()}. The {len(oracle.end_order)} finished trials are kept, and the "
            "same commands go on from them."
        )


class _ImpatientStub:
    def __init__(self, stub: object, seconds: float) -> None:
        self._stub = stub
        self._seconds = seconds

    def __getattr__(self, name: str) -> Callable[..., Message]:
        def call(request: Message, wait_for_ready: bool, timeout: float) -> Message:
            try:
                return getattr(self._stub, name)(request, wait_for_ready=True, timeout=self._seconds)
            except grpc.RpcError:
                raise keras_tuner.errors.FatalValueError(
                    f"The chief at {_address()} does not answer. It keeps the finished trials, and the same commands "
                    "go on from them."
                ) from None

        return call


def _client(seconds: float) -> OracleClient:
    client = OracleClient(None)
    client.stub = _ImpatientStub(client.stub, seconds)
    return client


def chiefs_stamp() -> str:
    return str(_client(START_PATIENCE).get_space().values[STAMP])


@contextmanager
def heartbeat(ask: Callable[[OracleClient], object] = OracleClient.get_space) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        client = _client(HEARTBEAT)
        while True:
            with suppress(keras_tuner.errors.FatalError):  # The worker's next own request finds that out.
                ask(client)
            if stopped.wait(HEARTBEAT):
                return

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


class Worker(Search):
    def search(self, verbose: int = 0) -> None:
        self.oracle.stub = _ImpatientStub(self.oracle.stub, SILENCE)
        super().search(verbose=verbose)

    def run_trial(self, trial: Trial, verbose: int = 0) -> dict[str, float]:
        with heartbeat(partial(OracleClient.get_trial, trial_id=trial.trial_id)):
            return super().run_trial(trial)
