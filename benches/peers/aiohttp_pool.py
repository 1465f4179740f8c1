"""The least that a script can do: a pool of aiohttp workers with no journal, retry or counting."""

import asyncio
import json
from collections.abc import Iterator

from aiohttp import ClientSession, TCPConnector

from sweep import Sweep, from_arguments


def requests(sweep: Sweep) -> Iterator[tuple[str, bytes]]:
    with sweep.tickets.open(encoding="utf-8") as lines:
        for line in lines:
            ticket = json.loads(line)
            messages = [{"role": "user", "content": sweep.instruction + ticket["text"]}]
            for model in sweep.models:
                yield ticket["id"], json.dumps({"model": model, "messages": messages}).encode()


async def run(sweep: Sweep) -> int:
    queue, url = requests(sweep), f"{sweep.url}/chat/completions"
    session = ClientSession(
        connector=TCPConnector(limit=sweep.slots),
        headers={"content-type": "application/json"},
        raise_for_status=True,
    )

    async def drain() -> int:
        answered = 0
        for ticket, body in queue:
            response = await session.post(url, data=body)
            reply = json.loads(await response.read())
            answer = reply["choices"][0]["message"]["content"]
            answers.write(json.dumps([ticket, reply["model"], answer, reply["usage"]]) + "\n")
            answered += 1
        return answered

    with (sweep.out / "answers.jsonl").open("w") as answers:
        async with session:
            return sum(await asyncio.gather(*(drain() for _ in range(sweep.slots))))


if __name__ == "__main__":
    print(asyncio.run(run(from_arguments())))
