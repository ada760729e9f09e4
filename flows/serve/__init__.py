"""`lvqfro serve`: a Prefect server with a login, and a deployment for each job."""
