"""Each provider's reply on the wire: a whole body, and the events of a stream.

Every reply reports 10 prompt tokens and 5 of its own.
"""

import json


def _pieces(text):
    return [text[start : start + 9] for start in range(0, len(text), 9)]


def _sse(events, named=False):
    return "".join(
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


_OPENAI_USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def openai_chat(text, end, request):
    reason = {"normal": "stop", "cut": "length", "refused": "content_filter"}[end]
    head = {"id": "c1", "created": 1, "model": request["model"], "object": "chat.completion"}
    if not request.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}}
        return {**head, "choices": [{**choice, "finish_reason": reason}], "usage": _OPENAI_USAGE}
    head["object"] = "chat.completion.chunk"
    deltas = [({"role": "assistant", "content": p}, None) for p in _pieces(text)] + [({}, reason)]
    events = [
        {**head, "choices": [{"index": 0, "delta": d, "finish_reason": r}]} for d, r in deltas
    ]
    if request.get("stream_options", {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": _OPENAI_USAGE})
    return _sse(events) + "data: [DONE]\n\n"


def openai_completion(text, end, request):
    reason = {"normal": "stop", "cut": "length", "refused": "content_filter"}[end]
    head = {"id": "c1", "created": 1, "model": request["model"], "object": "text_completion"}

    def body(text, reason):
        return {**head, "choices": [{"index": 0, "text": text, "finish_reason": reason}]}

    if not request.get("stream"):
        return {**body(text, reason), "usage": _OPENAI_USAGE}
    return _sse([*(body(p, None) for p in _pieces(text)), body("", reason)]) + "data: [DONE]\n\n"


def openai_responses(text, end, request):
    status = "completed" if end == "normal" else "incomplete"
    reason = {"cut": "max_output_tokens", "refused": "content_filter"}.get(end)
    # A client merges the turns of a conversation that share an id.
    turn = len(request["input"])
    # A dict of texts is a message for each phase.
    items = [
        {
            "type": "message",
            "id": f"m{turn}{phase or ''}",
            "role": "assistant",
            "status": status,
            "content": [{"type": "output_text", "text": said, "annotations": []}],
            **({"phase": phase} if phase else {}),
        }
        for phase, said in (text if isinstance(text, dict) else {None: text}).items()
    ]
    response = {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": items,
        "status": status,
        "incomplete_details": reason and {"reason": reason},
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": 15,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if not request.get("stream"):
        return response
    started = {**response, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": {**started, "incomplete_details": None}}]
    for index, item in enumerate(items):
        at, said = {"output_index": index}, item["content"][0]["text"]
        place = {**at, "item_id": item["id"], "content_index": 0, "logprobs": []}
        events += [
            {"type": "response.output_item.added", **at, "item": {**item, "content": []}},
            *({"type": "response.output_text.delta", **place, "delta": p} for p in _pieces(said)),
            {"type": "response.output_text.done", **place, "text": said},
            {"type": "response.output_item.done", **at, "item": item},
        ]
    events.append({"type": f"response.{status}", "response": response})
    return _sse(({**e, "sequence_number": n} for n, e in enumerate(events)), named=True)


def anthropic(text, end, request):
    stop = {"stop_reason": {"normal": "end_turn", "cut": "max_tokens", "refused": "refusal"}[end]}
    usage = {"input_tokens": 10, "output_tokens": 5}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        return {**head, "content": [{"type": "text", "text": text}], **stop, "usage": usage}
    deltas = ({"type": "text_delta", "text": piece} for piece in _pieces(text))
    opening = {**head, "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {**stop, "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]
    return _sse(events, named=True)


def gemini(text, end, request):
    reason = {"normal": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[end]
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}

    def body(text, **ending):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **ending}]}

    if not request.get("stream"):
        return {**body(text, finishReason=reason), "usageMetadata": usage}
    last = {**body("", finishReason=reason), "usageMetadata": usage}
    return _sse([*map(body, _pieces(text)), last])


def ollama(text, end, request):
    head = {"model": request["model"], "created_at": "2025-01-01T00:00:00Z"}
    done = {"done": True, "done_reason": {"normal": "stop", "cut": "length"}[end]}
    done |= {"prompt_eval_count": 10, "eval_count": 5}

    def body(text, **rest):
        return {**head, "message": {"role": "assistant", "content": text}, "done": False, **rest}

    if not request.get("stream"):
        return body(text, **done)
    return "".join(
        json.dumps(line) + "\n" for line in [*map(body, _pieces(text)), body("", **done)]
    )


BY_PATH = {
    "/chat/completions": openai_chat,
    "/completions": openai_completion,
    "/responses": openai_responses,
    "/messages": anthropic,
    "enerateContent": gemini,
    "/api/chat": ollama,
}
