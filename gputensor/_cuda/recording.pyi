from typing import final

from gputensor._core.backend import Storage

class CaptureError(RuntimeError): ...

@final
class Recording:
    held: dict[Storage, int]

def is_recording() -> bool: ...
