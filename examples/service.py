"""A recommendation service whose workers learn together.

    cd examples
    gunicorn --preload --workers 3 --worker-class uvicorn_worker.UvicornWorker service:app

STORE is a path or a store's URL. /health and /metrics describe the worker that answers.
"""

import os
from typing import Annotated

from fastapi import Body, FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from klucb import Recommender

ARTICLES = [f"article-{number}" for number in range(20)]
LOOKED_AT = [1.0, 0.5, 0.25]  # the chance of each position; without these, they are learnt

recommender = Recommender(
    ARTICLES, store=os.environ.get("STORE", "clicks.db"), position_weights=LOOKED_AT
)
app = FastAPI()


@app.get("/recommend")
async def recommend(k: Annotated[int, Query(ge=1, le=len(LOOKED_AT))] = 1):
    return [shown.to_dict() for shown in recommender.recommend(k)]


@app.post("/click")
async def click(token: Annotated[str, Body(embed=True)]):
    return {"accepted": recommender.reward(token)}


@app.get("/stats")
def stats():
    columns = recommender.stats().to_dict()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@app.get("/health")
async def health(response: Response):
    """For an alert, not for a restart: a worker keeps its changes while the store is down."""
    report = recommender.health()
    response.status_code = 503 if report["error"] else 200
    return report


class Metrics:
    """Each worker's series carry its process id, so that Prometheus can add them up."""

    def collect(self):
        report, worker = recommender.health(), str(os.getpid())
        for kind, name, value, meaning in [
            (GaugeMetricFamily, "healthy", report["error"] is None, "1 if syncing works"),
            (GaugeMetricFamily, "sync_age_seconds", report["seconds_since_sync"], "Sync age"),
            (GaugeMetricFamily, "unsent", report["unsent"], "Changes that the store lacks"),
            (CounterMetricFamily, "impressions", report["impressions"], "Items shown"),
        ]:
            metric = kind(f"klucb_{name}", meaning, labels=["worker"])
            metric.add_metric([worker], value)
            yield metric
        rewards = CounterMetricFamily("klucb_rewards", "Rewards", labels=["worker", "outcome"])
        for outcome, count in {"accepted": report["accepted"], **report["rejected"]}.items():
            rewards.add_metric([worker, outcome], count)
        yield rewards


@app.get("/metrics")
async def metrics():
    return Response(generate_latest(Metrics()), media_type=CONTENT_TYPE_LATEST)
