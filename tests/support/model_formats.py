"""A scripted reply in each API's form. Each function returns a body and a stream's events."""

import json
import re
import uuid


def chat(request, said, read, written):
    calls = [
        {
            "id": _id("call"),
            "type": "function",
            "function": {"name": name, "arguments": _text(given)},
        }
        for name, given in said.calls
    ]
    usage = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": said.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": said.reasoning_tokens},
    }
    head = {"id": _id("chatcmpl"), "created": 1, "model": request["model"]}
    reason = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": said.text or (None if calls else "")}
    message |= {"tool_calls": calls} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    body = head | {"object": "chat.completion", "choices": [choice]}
    head["object"] = "chat.completion.chunk"
    deltas = [
        {"role": "assistant", "content": ""},
        *({"content": piece} for piece in _pieces(said.text)),
        *({"tool_calls": [{"index": index, **one}]} for index, one in enumerate(calls)),
        {},
    ]
    events = [
        head | {"choices": [{"index": 0, "delta": one, "finish_reason": None if one else reason}]}
        for one in deltas
    ]
    if said.has_usage:
        body["usage"] = usage
        if (request.get("stream_options") or {}).get("include_usage"):
            events.append(head | {"choices": [], "usage": usage})
    return body, [*events, "[DONE]"]


def responses(request, said, read, written):
    part = {"type": "output_text", "text": said.text, "annotations": []}
    items = [{"type": "message", "role": "assistant", "content": [part]}] if said.text else []
    items += [
        {"type": "function_call", "call_id": _id("call"), "name": name, "arguments": _text(given)}
        for name, given in said.calls
    ]
    items = [item | {"id": _id("item"), "status": "completed"} for item in items]
    usage = {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
        "input_tokens_details": {"cached_tokens": said.cached_tokens},
        "output_tokens_details": {"reasoning_tokens": said.reasoning_tokens},
    }
    head = {"id": _id("resp"), "object": "response", "created_at": 1, "model": request["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    body = head | {"status": "completed", "output": items}
    body["usage"] = usage if said.has_usage else None
    events = [("created", {"response": head | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            events.append(("output_item.added", at | {"item": item | {"content": []}}))
            at["content_index"] = 0
            events.append(("content_part.added", at | {"part": part | {"text": ""}}))
            events += [("output_text.delta", at | {"delta": one}) for one in _pieces(said.text)]
            events.append(("output_text.done", at | {"text": said.text}))
            events.append(("content_part.done", at | {"part": part}))
        else:
            events.append(("output_item.added", at | {"item": item | {"arguments": ""}}))
            events.append(("function_call_arguments.delta", at | {"delta": item["arguments"]}))
            events.append(("function_call_arguments.done", at | {"arguments": item["arguments"]}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": body}))
    return body, [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    ]


def embeddings(request, said, read, written):
    count = len(request["input"]) if isinstance(request["input"], list) else 1
    data = [{"object": "embedding", "index": at, "embedding": [0.5, 0.25]} for at in range(count)]
    usage = {"usage": {"prompt_tokens": read, "total_tokens": read}} if said.has_usage else {}
    return {"object": "list", "model": request["model"], "data": data, **usage}, []


def messages(request, said, read, written):
    blocks = [{"type": "text", "text": said.text}] if said.text else []
    blocks += [
        {"type": "tool_use", "id": _id("toolu"), "name": name, "input": given}
        for name, given in said.calls
    ]
    usage = {
        "input_tokens": read - said.cached_tokens,  # this API counts the cached ones apart
        "cache_read_input_tokens": said.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": written,
    }
    usage = usage if said.has_usage else dict.fromkeys(usage, 0)
    head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": request["model"]}
    end = {"stop_reason": "tool_use" if said.calls else "end_turn", "stop_sequence": None}
    first = head | dict.fromkeys(end) | {"content": []}
    first["usage"] = usage | {"output_tokens": int(said.has_usage)}
    events = [{"type": "message_start", "message": first}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(said.text)]
        else:
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": _text(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": one} for one in deltas]
        events.append({"type": "content_block_stop", "index": index})
    last = {
        "type": "message_delta",
        "delta": end,
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    return head | end | {"content": blocks, "usage": usage}, [
        *events,
        last,
        {"type": "message_stop"},
    ]


def _id(kind):
    return f"{kind}_{uuid.uuid4().hex[:20]}"


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(text):
    return re.findall(r"\S+\s*|\s+", text)
