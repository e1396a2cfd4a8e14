"""A headline test under FastAPI, from its start to its winner.

    python examples/headlines.py                 plays simulated readers against the service
    cd examples && uvicorn headlines:app         serves real ones, with any number of workers

STORE is a path, or a redis:// or postgresql:// URL.
"""

import itertools
import os
import random
import time
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Annotated

from fastapi import Body, FastAPI

from klucb import Experiment

# Only the simulated readers know how often each headline is clicked.
HEADLINES = {
    "Council approves budget": 0.04,
    "What the new budget means for your street": 0.16,
    "Budget passes after late-night vote": 0.08,
}

skipped = 0.0  # seconds; simulated readers come faster than real ones, so the clock skips ahead

# A click comes within minutes or not at all, so the verdict need not wait the usual day.
test = Experiment(
    list(HEADLINES),
    reward_window=timedelta(minutes=10),
    store=os.environ.get("STORE", "headlines.db"),
    name="budget",
    clock=lambda: time.time() + skipped,
)


@asynccontextmanager
async def lifespan(app):
    yield
    test.close()  # a server may end its workers by a signal, which skips atexit


app = FastAPI(lifespan=lifespan)


@app.get("/headline")
async def headline(reader: str):
    shown = test.assign(reader)
    return {"headline": shown.item, "token": shown.token}


@app.post("/click")
async def click(token: Annotated[str, Body(embed=True)]):
    return {"accepted": test.reward(token)}


@app.get("/result")
def result():
    stats = test.stats()
    progress = {
        item: float(share) for item, share in zip(stats["item"], stats["progress"], strict=True)
    }
    return {"winner": test.winner, "contenders": test.contenders(), "progress": progress}


def main():
    global skipped
    from fastapi.testclient import TestClient

    with TestClient(app) as client:
        for readers in itertools.count(1):
            shown = client.get("/headline", params={"reader": f"reader-{readers}"}).json()
            if random.random() < HEADLINES[shown["headline"]]:
                client.post("/click", json={"token": shown["token"]})
            skipped += 5
            if readers % 200 == 0:
                test.sync()
                state = client.get("/result").json()
                print(f"{readers:5} readers:", *(f"{p:4.0%}" for p in state["progress"].values()))
                if state["winner"] is not None:
                    print("The winner:", state["winner"])
                    print(test.report())
                    return


if __name__ == "__main__":
    main()
