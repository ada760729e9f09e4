"""The guided method. Start reading at `method.py`."""
