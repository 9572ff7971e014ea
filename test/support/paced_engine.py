"""An outside engine whose speed at each concurrency is known. It serves /v1/embeddings.

| Kind | A request takes |
| --- | --- |
| waiting | `--seconds` on one of `--lanes`, as with a database's connections |
| cpu | `--seconds` of real CPU time, in turns, and 2% more for each request beside it |
| batching | A batch of all that wait, which takes `--seconds` and 2% more for each request |
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("--kind", default="waiting")
parser.add_argument("--seconds", type=float, default=0.02)
parser.add_argument("--lanes", type=int, default=1000)
parser.add_argument("--label", default="", help="Each answer has it")
parser.add_argument("--fails", action="store_true", help="All but its probes")
parser.add_argument("--start-after", help="A file to wait for")
options = parser.parse_args()


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Engine:
    def __init__(self):
        self.lanes = asyncio.Semaphore(options.lanes)
        self.running = 0
        self.batch = None
        self.device = asyncio.Lock()

    async def waiting(self):
        async with self.lanes:
            await asyncio.sleep(options.seconds)

    async def cpu(self):
        self.running += 1
        for _ in range(4):
            burn(options.seconds / 4 * (1 + 0.02 * self.running))
            await asyncio.sleep(0)
        self.running -= 1

    async def batching(self):
        if self.batch is None:
            members = []
            self.batch = members, asyncio.create_task(self.run_batch(members))
        members, done = self.batch
        members.append(None)
        await asyncio.shield(done)

    async def run_batch(self, members):
        async with self.device:
            await asyncio.sleep(options.seconds / 10)
            self.batch = None
            await asyncio.sleep(options.seconds * (1 + len(members) / 50))

    async def answer(self, path):
        if path != b"/v1/embeddings":
            return 200, {}
        if options.fails:
            return 500, {"error": {"message": "this revision is broken"}}
        await getattr(self, options.kind)()
        return 200, {"model": "inner", "data": [], "label": options.label}

    async def converse(self, reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = head.partition(b"content-length:")[2].partition(b"\r")[0]
                await reader.readexactly(int(length or 0))
                status, reply = await self.answer(head.split()[1])
                body = json.dumps(reply).encode()
                writer.write(
                    b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def main():
    while options.start_after and not Path(options.start_after).exists():
        await asyncio.sleep(0.05)
    server = await asyncio.start_server(Engine().converse, "127.0.0.1", options.port, backlog=512)
    await server.serve_forever()


asyncio.run(main())
