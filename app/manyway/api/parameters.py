"""Parameters that several routes share."""

from typing import Annotated

from fastapi import Depends, Query, Request

from manyway.service.service import Service


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items on a page, newest first.")]
Cursor = Annotated[int | None, Query(ge=0, le=2**31 - 1, description="The previous page's `next`.")]
