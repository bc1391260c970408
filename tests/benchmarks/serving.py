"""`pgfs serve` under 32 clients at once, on loopback: its throughput, its answers and its memory.

Usage: python tests/benchmarks/serving.py SHARED_FOLDER
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import psutil
from printing import heading, row

import pgfs

CLIENTS, REQUESTS, ROUNDS, CASES = 32, 2000, 3, 200
EMPTY = b"GET /api/health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def post(route, content):
    body = json.dumps(content).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def steps(model, cases):
    """Every request that the cases lead to, with Python's answer."""
    for case in cases:
        session, answers = model.start(), {}
        while True:
            feature, result = session.next(), session.result()
            yield post("/api/next", {"answers": answers}), [feature, result.decision, result.cost]
            if feature is None:
                break
            answers[feature] = case[feature]
            session.observe(feature, case[feature])


async def send(port, requests):
    """The replies' bodies, in the requests' order."""
    waiting, bodies = enumerate(requests), [None] * len(requests)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for position, request in waiting:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            bodies[position] = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return bodies


def measure(name, arguments, model, cases):
    requests, expected = zip(*islice(cycle(steps(model, cases)), REQUESTS), strict=True)
    batch = [post("/api/batch", {"cases": cases * 5})] * 2
    command = [sys.executable, "-m", "pgfs", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port, process = (
                int(re.search(r":(\d+)/", server.stdout.readline())[1]),
                psutil.Process(server.pid),
            )
            seconds, right, memory = {"empty": 0, "step": 0, "batch": 0}, 0, []
            for _ in range(ROUNDS):
                for kind, load in ("batch", batch), ("empty", [EMPTY] * REQUESTS), ("step", requests):
                    start = sum(process.cpu_times()[:2])
                    bodies = asyncio.run(send(port, load))
                    seconds[kind] += sum(process.cpu_times()[:2]) - start
                replies = [
                    [reply[key] for key in ("next", "decision", "cost")] for reply in map(json.loads, bodies)
                ]
                right += sum(reply == own for reply, own in zip(replies, expected, strict=True))
                memory.append(process.memory_info().rss / 1e6)
        finally:
            server.terminate()
    total = ROUNDS * REQUESTS
    row(
        name,
        f"{total / seconds['empty']:,.0f}",
        f"{total / seconds['step']:,.0f}",
        f"{seconds['empty'] / seconds['step']:.2f}",
        f"{ROUNDS * 10 * len(cases) / seconds['batch']:,.0f}",
        f"{right:,} of {total:,}",
        ", ".join(f"{size:.0f}" for size in memory),
    )


def main(data):
    heading("Model", "Empty route", "Steps", "Ratio", "Cases in batches", "Right", "Memory by round (MB)")
    for file, target in ("asia", "lung"), ("alarm", "HYPOVOLEMIA"):
        network = pgfs.load_network(path := data / f"networks/{file}.bif.gz")
        cases = network.sample(CASES, 0).drop(columns=target).to_dict("records")
        measure(file, [path, "-t", target, "-e", "50"], pgfs.Acquirer(network, target, error_cost=50), cases)
    table = pgfs.read_table(data / "tables/heart_cleveland.csv.gz")
    X, costs = table.iloc[:, :-1], pgfs.read_costs(data / "tables/heart_cleveland.costs.csv")
    model = pgfs.AcquisitionClassifier(costs, mean_budget=60).fit(X, table.iloc[:, -1])
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "heart.pgfs"))
        measure("heart_cleveland", [path], model, X.dropna().head(CASES).to_dict("records"))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data")
