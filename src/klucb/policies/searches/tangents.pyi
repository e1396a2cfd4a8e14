from typing import Any, final

from klucb.policies.searches.scan import Search

@final
class Tangents(Search):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
