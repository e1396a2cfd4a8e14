import pytest


class Clock:
    time = 1.8e9

    def __call__(self):
        return self.time


@pytest.fixture
def clock():
    return Clock()
