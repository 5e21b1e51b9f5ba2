"""/datasets"""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from manyway.api.docs import examples
from manyway.api.docs.content import FILE_CONTENT, example_reply, request_body
from manyway.api.http.parameters import Cursor, Limit, TheService
from manyway.api.http.uploads import receive_table
from manyway.replies import Dataset, DatasetSummary, Page
from manyway.spec import ReadOptions

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    openapi_extra=request_body(FILE_CONTENT),
    responses={201: example_reply(examples.DATASET)},
)
async def upload_dataset(
    request: Request, options: Annotated[ReadOptions, Query()], service: TheService
) -> Dataset:
    """Store a table, sent as a multipart `file` or as the raw body, gzipped or not."""
    async with receive_table(request, service) as upload:
        return await run_in_threadpool(service.datasets.add, upload, options)


@router.get("")
def list_datasets(service: TheService, limit: Limit = 100, cursor: Cursor = None) -> Page[DatasetSummary]:
    return service.datasets.page(limit, cursor)


@router.get("/{id}", responses={200: example_reply(examples.DATASET)})
def get_dataset(id: str, service: TheService) -> Dataset:
    return service.datasets.get(id)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, service: TheService) -> None:
    """Models trained on the dataset, and jobs already accepted, are not affected."""
    service.datasets.delete(id)
