from typing import final

from typing_extensions import disjoint_base

@final
class Storage: ...

@disjoint_base
class Backend:
    name: str
    is_host: bool
    ordinal: int
    def wait(self) -> None: ...
