"""What outlives the process: records in SQL and blobs in a folder."""
