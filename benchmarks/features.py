"""Time each feature, on a small and a large log, beside a plain run on the same rows.

    python benchmarks/features.py FOLDER [--cases sql,bidders,...] [--rows 10000,2000000] [--seed 0]

It writes its inputs to FOLDER once. The command is timed as a whole process, and Python as a second
call in a warm one. Needs the `benchmarks` extra, and Linux for peak memory.
"""

import argparse
import pickle
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import lightgbm
import polars as pl
import tomli_w
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from speed import RESERVE

import rankreplay
from rankreplay.simulator import CHANGES, Marketplace, Simulation

CANDIDATES, FILES = 10, 1_000
OF_REQUEST = ["request", "time", "user", "query"]
OF_RESULT = ["item", "advertiser", "position", "click", "bid", "p_prod", "p_new"]
FEATURES = ["f_query", "f_ad", "f_pair", "f_context"]
REWARDS = {"orders": "conversion", "sales": "conversion_value"}


class Task(NamedTuple):
    arguments: list
    call: Callable[[], object] | None  # Some commands have no function.


class Cases:
    """Each public method gives one feature's task."""

    def __init__(self, folder: Path, rows: int, seed: int) -> None:
        self._folder, self._rows, self._seed = folder / f"{rows}-{seed}", rows, seed

    def plain(self) -> Task:
        return self._task("plain")

    def nested_parquet(self) -> Task:
        return self._nested("nested.parquet", pl.DataFrame.write_parquet)

    def nested_json(self) -> Task:
        return self._nested("nested.jsonl", pl.DataFrame.write_ndjson)

    def many_files(self) -> Task:
        return self._parts("parquet", pl.DataFrame.write_parquet)

    def many_csv_files(self) -> Task:
        return self._parts("csv", pl.DataFrame.write_csv)

    def sql_parquet(self) -> Task:
        return self._query(self._log)

    def sql_csv(self) -> Task:
        return self._query(self._file("log.csv", lambda to: self._table.write_csv(to)))

    def sql_duckdb(self) -> Task:
        def write(path: Path) -> None:
            with duckdb.connect(path) as database:
                database.read_parquet(str(self._log)).create("log")

        return self._query(self._file("log.duckdb", write))

    def sql_sqlite(self) -> Task:
        def write(path: Path) -> None:
            with closing(sqlite3.connect(path)) as database:
                self._table.to_pandas().to_sql("log", database, index=False, chunksize=100_000)

        return self._query(self._file("log.sqlite", write))

    def lightgbm(self) -> Task:
        def write(path: Path) -> None:
            model = lightgbm.LGBMClassifier(verbose=-1).fit(*self._examples())
            model.booster_.save_model(path)

        return self._task("lightgbm", new={"model": self._file("model.txt", write).name})

    def sklearn(self) -> Task:
        def write(path: Path) -> None:
            model = make_pipeline(StandardScaler(), LogisticRegression()).fit(*self._examples())
            path.write_bytes(pickle.dumps(model))

        return self._task("sklearn", new={"model": self._file("model.pkl", write).name})

    def scores(self) -> Task:
        def write(path: Path) -> None:
            scores = self._table.select("request", "item", score="p_new")
            scores.sample(fraction=1, shuffle=True, seed=self._seed).write_parquet(path)

        return self._task("scores", new={"scores": self._file("scores.parquet", write).name})

    def ranking(self) -> Task:
        def write(path: Path) -> None:
            score = (pl.col("bid") * pl.col("p_new")).mean()
            self._table.group_by("query", "item").agg(score=score).write_parquet(path)

        new = {"ranking": self._file("ranking.parquet", write).name}
        policies = {"prod": {"score": "bid * p_prod"}, "new": new}
        return self._task("ranking", auction=None, policies=policies)

    def events(self) -> Task:
        def write_clicks(path: Path) -> None:
            self._table.filter(click=1).select("request", "item", "time").write_parquet(path)

        views = self._file("views.parquet", lambda to: self._table.drop("click").write_parquet(to))
        clicks = {"path": self._file("clicks.parquet", write_clicks).name, "window": "30m"}
        return self._task("events", log={"path": views.name, "clicks": clicks})

    def conversions(self) -> Task:
        new = {"score": "p_new", "conversion_score": "p_prod_buy"}
        return self._task("conversions", new=new, rewards=REWARDS)

    def bidders(self) -> Task:
        return self._task("bidders", rewards=REWARDS, bidders={"strategy": "bid_strategy"})

    def budgets(self) -> Task:
        spend = pl.col("price") * pl.col("click")
        daily = self._table.group_by("advertiser", pl.col("time").dt.date()).agg(spend.sum())
        return self._task("budgets", budgets={"amount": daily["price"].quantile(0.9)})

    def segments(self) -> Task:
        return self._task("segments", segments=["device", "query"])

    def html(self) -> Task:
        run = self._task("html")
        page = ["--html", self._folder / "page.html"]
        return Task([*run.arguments, *page], lambda: run.call().to_html())

    def judgments(self) -> Task:
        return self._task("judgments", "judgments", ["--out", self._folder / "judgments.qrels"])

    def backtest(self) -> Task:
        def write(path: Path) -> None:
            arms = {"prod": self._world.production, "new": CHANGES["better"](self._world)}
            self._world.ab_test(arms).write_parquet(path)

        log = {"path": self._file("arms.parquet", write).name}
        return self._task("backtest", "backtest", log=log)

    def tune(self) -> Task:
        space = {"objective": "revenue", "trials": 10, "reserve": {"low": 0.01, "high": 0.1}}
        return self._task("tune", "tune", ["--out", self._folder / "tuned.toml"], tune=space)

    def init(self) -> Task:
        scenario = self._folder / "first.toml"
        scenario.unlink(missing_ok=True)
        return Task(["init", self._log, "--output", scenario], None)

    def metrics(self) -> Task:
        return Task(["metrics", self._log, "--score", "p_prod", "--score", "p_new", "--json"], None)

    def report(self) -> Task:
        saved = self._file("result.json", lambda to: to.write_text(self.plain().call().to_json()))
        summary = ["--markdown", self._folder / "summary.md"]
        return Task(["report", saved, *summary], lambda: rankreplay.load(saved).to_markdown())

    def _task(self, name, command="run", options=("--json",), new=None, **more) -> Task:
        scenario = {
            "baseline": "prod",
            "log": {"path": self._log.name},
            "auction": {"reserve": RESERVE},
            "policies": {"prod": {"score": "p_prod"}, "new": new or {"score": "p_new"}},
        }
        path = self._folder / f"{name}.toml"
        path.write_text(tomli_w.dumps({key: own for key, own in (scenario | more).items() if own}))
        call = partial(getattr(rankreplay, command), path, allow_pickle=True)
        return Task([command, path, "--allow-pickle", *options], call)

    def _nested(self, name: str, save: Callable) -> Task:
        def write(path: Path) -> None:
            pages = self._table.group_by(OF_REQUEST, maintain_order=True)
            save(pages.agg(results=pl.struct(OF_RESULT)), path)

        columns = {role: f"results.{role}" for role in OF_RESULT if not role.startswith("p_")}
        policies = {policy: {"score": f"results.p_{policy}"} for policy in ("prod", "new")}
        log = {"path": self._file(name, write).name, "columns": columns}
        return self._task(name, log=log, policies=policies)

    def _parts(self, ending: str, save: Callable) -> Task:
        def write(folder: Path) -> None:
            folder.mkdir()
            for number, part in enumerate(self._table.iter_slices(max(self._rows // FILES, 1))):
                save(part, folder / f"part-{number:04}.{ending}")

        return self._task(ending, log={"path": self._file(ending, write).name})

    def _query(self, source: Path) -> Task:
        return self._task(source.name, log={"path": source.name, "sql": "select * from log"})

    def _examples(self) -> tuple:
        shown = self._table.drop_nulls("position").head(100_000).to_pandas()
        return shown[FEATURES], shown["click"]

    def _file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self._folder / name
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            write(path)
        return path

    @cached_property
    def _world(self) -> Simulation:
        requests = self._rows // CANDIDATES
        return Simulation(Marketplace(requests, seed=self._seed, conversions=True, bidders="mixed"))

    @cached_property
    def _log(self) -> Path:
        def write(path: Path) -> None:
            self._world.log_with({"p_new": CHANGES["better"](self._world)}).write_parquet(path)

        return self._file("log.parquet", write)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.read_parquet(self._log)


def measure(task: Task) -> dict[str, float]:
    """A fresh parent keeps our memory out of the command's peak."""
    meter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "done = subprocess.run(sys.argv[1:], capture_output=True, text=True);"
        "done.returncode and sys.exit(done.stderr);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6)"
    )
    command = [sys.executable, "-c", meter, sys.executable, "-m", "rankreplay", *task.arguments]
    printed = subprocess.check_output(command, stdin=subprocess.DEVNULL).split()
    figures = dict(zip(("s", "CPU s", "GB"), map(float, printed), strict=True))
    if task.call:
        task.call()
        start = time.perf_counter()
        task.call()
        figures["s in Python"] = time.perf_counter() - start
    return figures


def compare(cases: Cases, names: list[str]) -> None:
    measure(cases.plain())  # The first run after an install compiles kernels.
    plain = measure(cases.plain())
    for name in dict.fromkeys(["plain", *names]):
        figures = plain if name == "plain" else measure(getattr(cases, name)())
        cells = (f"{own:6.2f} {unit} {own / plain[unit]:4.1f}x" for unit, own in figures.items())
        print(f"{name:15}", *cells, sep=" |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", default=",".join(name for name in vars(Cases) if name[0] != "_"))
    parser.add_argument("--rows", default="10000,2000000")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for rows in map(int, options.rows.split(",")):
        print(f"{rows:,} rows", flush=True)
        compare(Cases(options.folder.absolute(), rows, options.seed), options.cases.split(","))
