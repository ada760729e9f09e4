"""A file, folder, bucket or query as blocks of rows."""
