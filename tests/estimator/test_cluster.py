"""Fits on a real cluster: worker processes on 127.0.0.1, started once for the file."""

import json
import os
import pickle
import signal
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from typer.testing import CliRunner

import gramian as gr
from gramian.cli.app import app
from gramian.estimator.cluster import Partitions

SIZES = (0, 1, 170, 229)  # empty and uneven
FITTED = (
    *("coef_", "intercept_", "alpha_", "components_", "explained_variance_"),
    *("means_", "covariances_", "weights_", "probabilities_", "cluster_centers_"),
)
MIXTURE = {"n_components": 2, "random_state": 0}
MODELS = [
    *(gr.LinearRegression(), gr.Ridge(5.0), gr.RidgeCV(), gr.BayesianRidge()),
    *(gr.Lasso(0.1), gr.ElasticNet(0.1), gr.LassoCV(alphas=5), gr.ElasticNetCV(alphas=5)),
    *(gr.LogisticRegression(), gr.LinearSVC(tol=1e-12), gr.PCA(2), gr.KMeans(2, random_state=0)),
    *(gr.GaussianMixture(**MIXTURE), gr.BayesianGaussianMixture(**MIXTURE)),
    *(gr.BernoulliMixture(**MIXTURE, binarize=6), gr.MultinomialMixture(**MIXTURE)),
]


@pytest.fixture(scope="module")
def client():
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def of_unknown_size(array):
    lazy = da.from_array(array, chunks=(SIZES, *array.shape[1:]))
    return lazy[da.ones(len(array), chunks=(SIZES,), dtype=bool)]


def assert_same_fit(found, want, tolerance):
    compared = [name for name in FITTED if hasattr(want, name)]
    assert compared
    for name in compared:
        assert_allclose(getattr(found, name), getattr(want, name), tolerance, tolerance)
    ours, theirs = found.certificate_, want.certificate_
    assert (ours.ok, ours.measure) == (theirs.ok, theirs.measure) == (True, theirs.measure)
    assert ours.value == pytest.approx(theirs.value, abs=theirs.tolerance)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_each_estimator_equals_its_fit_in_memory(client, rng, model):
    X = 1.0 * rng.poisson(np.array([[2, 12, 2, 12], [12, 2, 12, 2]])[rng.integers(2, size=400)])
    y, weights = X @ [1, 0.5, 0, 0] + 4 * rng.normal(size=400), rng.uniform(0.5, 2, 400)
    is_classifier = model.__sklearn_tags__().estimator_type == "classifier"
    table = X, (y > 10) if is_classifier else y, weights
    want, found = clone(model).fit(*table), clone(model).fit(*map(of_unknown_size, table))
    assert_same_fit(found, want, 1e-5 if is_classifier else 1e-8)
    answer = "predict" if hasattr(model, "predict") else "transform"
    lazy = getattr(found, answer)(of_unknown_size(X))
    assert_allclose(lazy.compute(), getattr(want, answer)(X), atol=1e-7)


def test_a_shuffle_between_workers_keeps_each_row_with_its_target(client, rng):
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"]).eval("y = 2 * a - b")
    lazy = dd.from_pandas(frame.assign(key=np.arange(400) % 23), npartitions=4).shuffle("key")
    assert_allclose(gr.LinearRegression().fit(lazy[["a", "b"]], lazy["y"]).coef_, [2, -1])


@pytest.mark.parametrize("model", [gr.Ridge(), gr.KMeans(2, random_state=0)], ids=repr)
def test_rows_are_never_collected(client, monkeypatch, model):
    returned, summarise = [], Partitions.summarise

    def watched(*arguments, **options):
        found = summarise(*arguments, **options)
        returned.append(len(pickle.dumps(found)))
        return found

    def moved():
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
        return sum(
            sent["total"] for log in logs.values() for sent in log if sent["who"] not in logs
        )

    def groups(noise):
        return noise + 20 * (noise[:, :1] > 0)

    monkeypatch.setattr(Partitions, "summarise", watched)
    X = da.random.default_rng(0).normal(size=(10**6, 4), chunks=(250_000, 4)).map_blocks(groups)
    before = moved()  # out of the cluster
    assert clone(model).fit(X, X[:, 1]).certificate_.ok
    assert 0 < max(returned) < X.nbytes / 20
    assert 0 < moved() - before < X.nbytes / 5  # less than one partition


def test_the_command_line_fits_on_the_cluster(client):
    path = Path(__file__).parents[2] / "examples/penguins.csv"

    def run(*options):
        arguments = ["regress", str(path), "--target", "body_mass_g", "--json", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def n_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before, want = n_tasks(), json.loads(run().stdout)
    assert n_tasks() == before
    found = json.loads(run("--scheduler", client.scheduler.address).stdout)
    assert n_tasks() > before
    for name, figures in want["coefficients"].items():
        assert found["coefficients"][name] == pytest.approx(figures, rel=1e-8)
    refused = run("--scheduler", client.scheduler.address, "--model", "svr")
    assert "Use --model ridge" in refused.stderr
    assert "needs an address" in run("--scheduler", "").stderr


def test_a_worker_killed_during_em_changes_nothing(client, rng, tmp_path):
    X = rng.normal(size=(400, 2)) + 3 * rng.integers(2, size=(400, 1))
    model, reads, killed = gr.GaussianMixture(**MIXTURE), tmp_path / "reads", tmp_path / "killed"
    want, tester = clone(model).fit(X), os.getpid()
    passes = []
    clone(model).fit(gr.Batches(lambda: passes.append(1) or [X]))
    fatal = len(passes) - 3  # the last passes are all steps of EM

    def read(block, block_id=None):
        if block_id[0] == 2 and os.getpid() != tester:
            with reads.open("a") as log:
                log.write(".")
            if reads.stat().st_size == fatal:
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    lazy = da.from_array(X, chunks=(SIZES, 2)).map_blocks(read, meta=X[:0])
    assert_same_fit(model.fit(lazy), want, 1e-8)
    client.wait_for_workers(2)
    assert int(killed.read_text()) not in client.run(os.getpid).values()
