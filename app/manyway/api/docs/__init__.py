"""The examples and body descriptions that routes put in the OpenAPI document."""
