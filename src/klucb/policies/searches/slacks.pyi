from typing import final

from klucb.policies.searches.scan import Search

@final
class Slacks(Search): ...
