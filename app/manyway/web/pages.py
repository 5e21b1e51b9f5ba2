"""Serves the pages and their files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

# Only these names are served, so no path can lead out of the folder.
_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
# Some systems' own tables call .js plain text, which browsers refuse as a module.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # An upgrade must not mix old modules with new.
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def console() -> Response:
    return static("index.html")


@router.get("/docs")
def reference() -> Response:
    return static("reference.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    path = _FILES.get(name)
    if path is None or path.suffix not in _TYPES:
        raise HTTPException(404)
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=_HEADERS)
