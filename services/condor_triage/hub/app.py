"""The hub's two requests: a shipper sends records, and asks for the site's rule settings."""

import asyncio
import logging
from collections import defaultdict
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from condor_triage.bus.hub import MAX_REQUEST_BYTES, TIMEOUT
from condor_triage.bus.interface import Bus, BusError, Topic
from condor_triage.hub.enrolment import EnrolledHost, Enrolment
from condor_triage.hub.intake import BadBody, RateLimit, own_records, unpacked
from condor_triage.messages.control import RULE_SETTINGS_KEY
from condor_triage.runtime.stage import Stage

LEAST_COST = 2**12
"""What even an empty request counts against its host's rate."""
STORING_AT_ONCE = 4
log = logging.getLogger(__name__)


def create_app(bus: Bus, enrolment: Enrolment, rate: RateLimit, stage: Stage) -> FastAPI:
    app = FastAPI(openapi_url=None)
    storing = asyncio.Semaphore(STORING_AT_ONCE)
    # A shipper has two threads that send, so more bodies at once than that only take memory.
    receiving: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(2))
    warned: set[str] = set()

    async def authenticated(pool: str = "", host: str = "", authorization: str = Header("")) -> EnrolledHost:
        sender = enrolment.holder_of(authorization.removeprefix("Bearer "))
        if sender is None:
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "the token is unknown or revoked; `enroll` the host again")
        if (pool, host) != (sender.pool, sender.host):
            cure = "set `host` and `pool` as `enroll` printed them"
            raise HTTPException(HTTPStatus.FORBIDDEN, f"the token is for {sender.host} of pool {sender.pool}; {cure}")
        if rate.is_exceeded(sender.host):
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, "this host is past hub.max_rate; send again later")
        rate.spend(sender.host, LEAST_COST)
        return sender

    def store(body: bytes, topic: Topic, sender: EnrolledHost) -> int:
        text = unpacked(body)
        rate.spend(sender.host, len(text))
        received = own_records(text, topic, sender)
        bus.publish(received.records)
        stage.count("records_published", len(received.records), topic=topic)
        if received.refused:
            stage.count("dropped", received.refused, what="records that were not their sender's")
            if sender.host not in warned:
                warned.add(sender.host)
                log.warning("%s sent %d records that are not its own; dropped", sender.host, received.refused)
        return received.refused

    @app.post("/v1/{topic}")
    async def publish(
        topic: Literal["observations", "raw"], request: Request, sender: Annotated[EnrolledHost, Depends(authenticated)]
    ) -> dict[str, int]:
        """Answers once the bus has them. After a crash before that, the shipper sends them again from its spool."""
        async with receiving[sender.host]:
            body = await _body_of(request)
            async with storing:
                return {"refused": await run_in_threadpool(store, body, Topic(topic), sender)}

    @app.get("/v1/rules", dependencies=[Depends(authenticated)])
    def rules() -> Response:
        return Response(bus.latest(Topic.CONTROL, RULE_SETTINGS_KEY).get(RULE_SETTINGS_KEY, b""))

    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, words = error.status_code, error.detail
        else:
            status = HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, BusError) else HTTPStatus.BAD_REQUEST
            words = str(error)
        stage.count("requests_refused", status=str(int(status)))
        return PlainTextResponse(words, status, {"Connection": "close"})

    for refusal in (HTTPException, BusError, BadBody):
        app.add_exception_handler(refusal, refuse)
    return app


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(TIMEOUT):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_REQUEST_BYTES:
                    raise BadBody(f"the body is larger than {MAX_REQUEST_BYTES:,} bytes")
    except (TimeoutError, ClientDisconnect):
        raise BadBody(f"the body did not arrive within {TIMEOUT} s") from None
    return bytes(body)
