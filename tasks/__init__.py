"""The stages of a run, and the chain that calls them with or without Prefect."""
