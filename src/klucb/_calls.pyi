from typing import final

@final
class Ufunc: ...
