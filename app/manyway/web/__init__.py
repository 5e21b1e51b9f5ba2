"""The console and the API reference: static pages that use the HTTP API like any other client."""
