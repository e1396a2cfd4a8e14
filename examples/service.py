"""A recommendation service whose workers learn together.

    cd examples
    gunicorn --preload --workers 3 --worker-class uvicorn_worker.UvicornWorker service:app

STORE is a path or a redis:// URL.
"""

import os
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, FastAPI, Query

from klucb import Recommender

ARTICLES = [f"article-{number}" for number in range(20)]
LOOKED_AT = [1.0, 0.5, 0.25]  # the chance of each position

recommender = Recommender(
    ARTICLES, store=os.environ.get("STORE", "clicks.db"), position_weights=LOOKED_AT
)


@asynccontextmanager
async def lifespan(app):
    yield
    recommender.close()  # a server may end its workers by a signal, which skips atexit


app = FastAPI(lifespan=lifespan)


@app.get("/recommend")
async def recommend(k: Annotated[int, Query(ge=1, le=len(LOOKED_AT))] = 1):
    return [{"item": shown.item, "token": shown.token} for shown in recommender.recommend(k)]


@app.post("/click")
async def click(token: Annotated[str, Body(embed=True)]):
    return {"accepted": recommender.reward(token)}


@app.get("/stats")
def stats():
    columns = recommender.stats()
    names = ["impressions", "rewards", "lower", "upper"]
    return {
        item: {name: columns[name][row] for name in names}
        for row, item in enumerate(columns["item"])
    }
