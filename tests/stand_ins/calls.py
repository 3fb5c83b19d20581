"""The four ways to get one result from a Runnable."""

import asyncio


def invoke(chain, *arguments):
    return chain.invoke(*arguments)


def stream(chain, *arguments):
    return list(chain.stream(*arguments))[-1]


def ainvoke(chain, *arguments):
    return asyncio.run(chain.ainvoke(*arguments))


def astream(chain, *arguments):
    async def last():
        return [chunk async for chunk in chain.astream(*arguments)][-1]

    return asyncio.run(last())


CALLS = [invoke, stream, ainvoke, astream]
# Between them, these two are sync and async, whole and streamed.
TWO_CALLS = [invoke, astream]
