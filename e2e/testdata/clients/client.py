"""Uses every feature of server.js with the Python SDK of an era, and prints what it saw."""

import asyncio
import contextlib
import json
import os
import sys

import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client

MODERN = sys.argv[1] == "modern"
ENTRY = json.loads(os.environ["ENTRY"])


def see(feature, value):
    print(f"{feature}: {value}", flush=True)


async def sample(_, params):
    content = types.TextContent(type="text", text=params.messages[0].content.text + " pong")
    return types.CreateMessageResult(model="m", role="assistant", content=content)


async def elicit(_, params):
    return types.ElicitResult(action="accept", content={"answer": params.message + " blue"})


async def roots(_):
    return types.ListRootsResult(roots=[types.Root(uri="file:///project")])


@contextlib.asynccontextmanager
async def connect(**callbacks):
    if MODERN:
        import httpx2 as httpx
    else:
        import httpx
    async with httpx.AsyncClient(headers=ENTRY["headers"], timeout=120) as http:
        transport = streamable_http_client(ENTRY["url"], http_client=http)
        if MODERN:
            async with mcp.Client(transport, log_level="info", **callbacks) as client:
                see("version", client.protocol_version)
                yield client
        else:
            async with transport as (read, write, _), mcp.ClientSession(read, write, **callbacks) as client:
                see("version", (await client.initialize()).protocolVersion)
                await client.set_logging_level("info")
                yield client


async def main():
    logs, updates, progress = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()

    async def on_message(message):
        if isinstance(getattr(message, "root", None), types.ResourceUpdatedNotification):
            await updates.put(message.root.params)

    async def on_progress(_done, _total, message):
        await progress.put(message)

    async with connect(
        sampling_callback=sample,
        elicitation_callback=elicit,
        list_roots_callback=roots,
        logging_callback=logs.put,
        message_handler=on_message,
    ) as client:

        async def call(name, arguments=None, **options):
            return (await client.call_tool(name, arguments or {}, **options)).content[0].text

        see("tool", await call((await client.list_tools()).tools[0].name, {"text": " wörld"}))
        uri = (await client.list_resources()).resources[0].uri
        see("resource", (await client.read_resource(uri)).contents[0].text)
        name = (await client.list_prompts()).prompts[0].name
        see("prompt", (await client.get_prompt(name, {"topic": "boats"})).messages[0].content.text)
        reference = types.PromptReference(type="ref/prompt", name=name)
        see("completion", (await client.complete(reference, {"name": "topic", "value": "bo"})).completion.values[0])

        working = asyncio.create_task(call("progress", progress_callback=on_progress))
        see("progress", await progress.get())
        await call("release")
        await working

        await call("log")
        see("log", (await logs.get()).data)

        next_id = None if MODERN else client._request_id
        hanging = asyncio.create_task(call("hang", progress_callback=on_progress))
        await progress.get()
        hanging.cancel()
        if not MODERN:  # 1.x leaves it to its caller to tell the server
            cancelled = types.CancelledNotification(params=types.CancelledNotificationParams(requestId=next_id))
            await client.send_notification(types.ClientNotification(cancelled))
        see("cancellation", await call("cancellation"))

        if MODERN:
            async with client.listen(resource_subscriptions=[uri]) as events:
                await call("touch")
                see("subscription", (await anext(aiter(events))).uri)
        else:
            await client.subscribe_resource(uri)
            await call("touch")
            see("subscription", (await updates.get()).uri)

        for tool in ["sample", "elicit", "roots"]:
            see(tool, await call(tool))


asyncio.run(main())
