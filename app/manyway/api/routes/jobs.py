"""/train and /jobs"""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from manyway.api.docs import examples
from manyway.api.docs.content import example_reply, json_content, request_body
from manyway.api.http.bodies import parse_train_request, read_json_body
from manyway.api.http.errors import problem_response
from manyway.api.http.parameters import Cursor, Limit, TheService
from manyway.replies import ErrorDocument, Job, JobStatus, Page
from manyway.service.jobs import Jobs
from manyway.spec import TrainRequest

router = APIRouter(tags=["training"])

Wait = Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")]
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="A repeat gives the first request's job.")
]
# Polling interval for jobs that another server ends; this server's wake their waiters at once.
_RECHECK_SECONDS = 1.0


@router.post(
    "/train",
    status_code=202,
    response_model=Job,
    response_description="The job is accepted.",
    responses={
        200: {"model": Job, "description": "It succeeded within `wait`.", **example_reply(examples.JOB)}
    },
    openapi_extra=request_body(json_content(TrainRequest, examples.TRAIN_REQUESTS)),
)
async def train(
    request: Request, service: TheService, wait: Wait = 0, idempotency_key: IdempotencyKey = None
) -> Response:
    """Queue a training job. If it fails within `wait`, the reply is its problem document."""
    body = await read_json_body(request, service.settings)
    job = await run_in_threadpool(lambda: service.jobs.submit(parse_train_request(body), idempotency_key))
    if wait:
        job = await _wait_for(service.jobs, job.job_id, wait)
        if job.error:
            return problem_response(job.error)
        if job.status == "cancelled":
            detail = f"Job {job.job_id} was cancelled. Post a new request to train."
            return problem_response(ErrorDocument.of(409, "job_cancelled", detail, job.job_id))
    return Response(
        job.model_dump_json(),
        200 if wait and job.ended else 202,
        {"Location": f"/jobs/{job.job_id}"},
        "application/json",
    )


@router.get("/jobs")
def list_jobs(
    service: TheService, status: JobStatus | None = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[Job]:
    return service.jobs.page(status, limit, cursor)


@router.get("/jobs/{id}", responses={200: example_reply(examples.JOB)})
async def get_job(id: str, service: TheService, wait: Wait = 0) -> Job:
    """The job as it stands, or as soon as it ends within `wait`."""
    return await _wait_for(service.jobs, id, wait)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, service: TheService) -> Job:
    """Stop a queued or running job. One that has succeeded or failed is a 409."""
    return service.jobs.cancel(id)


async def _wait_for(jobs: Jobs, job_id: str, seconds: float) -> Job:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    changed = asyncio.Event()
    with jobs.watch(job_id, lambda: loop.call_soon_threadsafe(changed.set)):
        while True:
            changed.clear()
            job = await run_in_threadpool(jobs.get, job_id)
            remaining = deadline - loop.time()
            if job.ended or remaining <= 0 or jobs.stopping:
                return job
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(remaining, _RECHECK_SECONDS))
