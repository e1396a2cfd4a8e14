"""Users' policies, in a module that worker processes can import."""

from klucb import Thompson


class Wrapper:
    def __init__(self, policy):
        self.policy = policy

    def seed(self, rng):
        self.policy.seed(rng)

    def select(self):
        return self.policy.select()

    def select_many(self, n):
        return self.policy.select_many(n)

    def update(self, arm, reward):
        self.policy.update(arm, reward)


class Fixed:
    def __init__(self, arm):
        self.arm = arm

    def select(self):
        return self.arm

    def update(self, arm, reward):
        pass


class Faulty(Fixed):
    def update(self, arm, reward):
        raise ZeroDivisionError("my bug")


class Stubborn(Thompson):
    def select(self):
        return 1
