"""What the routes share: access control, parameters, bodies, errors, logging and metrics."""
