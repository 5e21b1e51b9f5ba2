"""Pages of stored records as replies."""

from collections.abc import Callable

from manyway.replies import Item, Page
from manyway.storage.database import Record, RecordPage


def page_of(page: RecordPage, reply: Callable[[Record], Item]) -> Page[Item]:
    records, cursor = page
    return Page(items=[reply(record) for record in records], next=None if cursor is None else str(cursor))
