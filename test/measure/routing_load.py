"""Open-loop load for measure_routing.py: one thread, and next to no work for each token."""

import asyncio
import json
import math
import time
from dataclasses import dataclass, field


@dataclass
class Answer:
    """Times are of `time.monotonic`. A status of 0 is a connection or a stream that broke."""

    sent: float
    status: int = 0
    first: float = math.inf
    ended: float = math.inf
    text: str = ""
    usage: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    error: str = ""

    @property
    def is_served(self):
        return self.status == 200

    @property
    def first_token_seconds(self):
        """Endless unless it was served, so that refusing cannot better a percentile."""
        return self.first - self.sent if self.is_served else math.inf

    @property
    def whole_seconds(self):
        return self.ended - self.sent if self.is_served else math.inf

    def meets(self, targets):
        if self.first_token_seconds > targets["first_token_seconds"]:
            return False
        gaps = self.usage["completion_tokens"] - 1
        return self.ended - self.first <= gaps / targets["tokens_per_second"]

    def share_within(self, start, end):
        """Of its life. Summed over answers, this counts them with no jump at the window's edges."""
        return max(min(self.ended, end) - max(self.sent, start), 0) / (self.ended - self.sent)


async def pieces_of_body(reader, headers):
    if headers.get("transfer-encoding") != "chunked":
        yield await reader.readexactly(int(headers["content-length"]))
        return
    while size := int(await reader.readline(), 16):
        yield (await reader.readexactly(size + 2))[:-2]


async def read_stream(reader, answer):
    unread = b""
    async for piece in pieces_of_body(reader, answer.headers):
        *events, unread = (unread + piece).split(b"\n\n")
        for data in events:
            if data == b"data: [DONE]":
                return
            if not data.startswith(b"data: "):
                continue
            event = json.loads(data.removeprefix(b"data: "))
            if "error" in event:
                raise ConnectionError(event["error"])
            answer.usage = event.get("usage") or answer.usage
            for choice in event["choices"]:
                text = choice.get("text") or choice.get("delta", {}).get("content") or ""
                answer.text += text
                if text or choice.get("finish_reason"):
                    answer.first = min(answer.first, time.monotonic())
    raise ConnectionError("the stream ended without [DONE]")


# Those of refused requests. Clients keep theirs, and new ones would cost the replicas CPU.
spare_connections = []


async def exchange(address, request, answer):
    while spare_connections and spare_connections[-1][0].at_eof():
        spare_connections.pop()[1].close()
    reader, writer = (
        spare_connections.pop() if spare_connections else await asyncio.open_connection(*address)
    )
    try:
        writer.write(request)
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        pairs = (line.partition(":") for line in lines)
        answer.headers = {name.lower(): value.strip() for name, _, value in pairs}
        code = int(status.split()[1])
        if code == 200:
            await read_stream(reader, answer)
        else:
            body = [piece async for piece in pieces_of_body(reader, answer.headers)]
            answer.error = b"".join(body).decode(errors="replace")
        answer.status = code
    finally:
        if answer.status == 429 and answer.headers.get("connection") != "close":
            spare_connections.append((reader, writer))
        else:
            writer.close()


async def ask(address, body, key=None):
    """Streams a greedy answer of exactly `max_tokens`."""
    fixed = {"model": "chat", "temperature": 0, "ignore_eos": True, "stream": True}
    payload = json.dumps(body | fixed | {"stream_options": {"include_usage": True}}).encode()
    lines = [
        f"POST /v1/{'chat/' if 'messages' in body else ''}completions HTTP/1.1",
        f"Host: {address[0]}:{address[1]}",
        "Content-Type: application/json",
        f"Content-Length: {len(payload)}",
        *([f"Authorization: Bearer {key}"] if key else []),
    ]
    answer = Answer(time.monotonic())
    try:
        await exchange(address, "\r\n".join([*lines, "", ""]).encode() + payload, answer)
    except (OSError, EOFError, ValueError) as error:
        answer.error = repr(error)
    answer.ended = time.monotonic()
    return answer


def poisson(draw, rate, start, end):
    """Seconds of arrival, as many as the rate calls for: runs differ in spacing, not in load."""
    return sorted(draw.uniform(start, end) for _ in range(max(round(rate * (end - start)), 1)))


@dataclass
class Run:
    began: float
    # What each job returned, in the order in which they were given.
    results: list
    # The generator's own cost, and how far it fell behind.
    note: str


def play(jobs):
    """Starts each `(second, job)` on time, however many are running, and waits for all."""

    async def play_all():
        began, cpu, lag = time.monotonic(), time.process_time(), 0
        tasks = {}
        for number in sorted(range(len(jobs)), key=lambda each: jobs[each][0]):
            second, job = jobs[number]
            await asyncio.sleep(began + second - time.monotonic())
            lag = max(lag, time.monotonic() - began - second)
            tasks[number] = asyncio.create_task(job())
        results = [await tasks[number] for number in range(len(jobs))]
        while spare_connections:
            spare_connections.pop()[1].close()
        share = (time.process_time() - cpu) / (time.monotonic() - began)
        note = f"the load took {share:.1%} of a core, and was at most {lag * 1e3:.0f} ms late"
        return Run(began, results, note)

    return asyncio.run(play_all())


def percentile(values, percent):
    """By nearest rank."""
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else math.nan


def faults_in(answers):
    """A line about those that were neither served nor refused, if there are any."""
    broken = [each for each in answers if each.status not in (200, 429)]
    if not broken:
        return []
    return [f"{len(broken)} FAILED, the first with {broken[0].status}: {broken[0].error[:300]}"]


def table(header, rows):
    """Markdown, for the docs."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return ["| " + " | ".join(map(str, row)) + " |" for row in [header, rule, *rows]]
